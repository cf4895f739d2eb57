"""Secret outputs. The store has them encrypted, and only the record has the key."""

import base64
import json
import os

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from pipeyard.record.record import RunRecord

NONCE_BYTES = 12


def seal(record: RunRecord, outputs: dict[str, str]) -> str:
    nonce = os.urandom(NONCE_BYTES)
    sealed = AESGCM(record.sealing_key()).encrypt(nonce, json.dumps(outputs).encode(), None)
    return base64.b64encode(nonce + sealed).decode()


def unseal(record: RunRecord, sealed: bytes) -> dict[str, str]:
    data = base64.b64decode(sealed)
    opened = AESGCM(record.sealing_key()).decrypt(data[:NONCE_BYTES], data[NONCE_BYTES:], None)
    outputs: dict[str, str] = json.loads(opened)
    return outputs
