#!/bin/sh
# The lab has no GPU network, so the bandwidth is made up. Despite its name, runtime-sec is a
# Unix time.
echo "bandwidth=180"
echo "runtime-sec=$(date +%s)"
