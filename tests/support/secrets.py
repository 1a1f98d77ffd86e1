"""Made-up secrets. They are assembled here at run time, so that the repository holds none."""

import base64
import random
import string

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

_random = random.Random(7)


def random_text(length, alphabet=string.ascii_letters + string.digits):
    return "".join(_random.choices(alphabet, k=length))


def _text(key, form):
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode().strip()


PEM_KEY = _text(
    ec.derive_private_key(_random.getrandbits(380), ec.SECP384R1()), serialization.PrivateFormat.PKCS8
)
SSH_KEY = _text(
    ed25519.Ed25519PrivateKey.from_private_bytes(_random.randbytes(32)), serialization.PrivateFormat.OpenSSH
)
TOKEN = "ghp_" + random_text(36)
PASSWORD = random_text(17) + "7"
DATABASE_URL = f"postgresql+psycopg://app:{PASSWORD}" + "@db.example.com/app"

#: One value of each kind, by the name that a note gives it.
TOKENS = {
    "github-pat": TOKEN,
    "github-fine-grained-pat": f"github_pat_{random_text(22)}_{random_text(59)}",
    "gitlab-pat": "glpat-" + random_text(20),
    "aws-access-key-id": "AKIA" + random_text(16, string.ascii_uppercase + "234567"),
    "slack-bot-token": "-".join(
        ["xoxb", *(random_text(12, string.digits) for _ in range(2)), random_text(24)]
    ),
    "stripe-access-token": "sk_live_" + random_text(24),
    "anthropic-key": f"sk-ant-api03-{random_text(93)}AA",
    "openai-key": f"sk-proj-{random_text(74)}T3BlbkFJ{random_text(74)}",
    "gcp-api-key": "AIza" + random_text(35),
    "npmjsaccesstoken": "npm_" + random_text(36),
    "pypi-upload-token": "pypi-AgEIcHlwaS5vcmc" + random_text(150),
    "rice-factor-token": "rf_" + random_text(43),
    "webhook-signing-secret": "whsec_" + base64.b64encode(_random.randbytes(32)).decode(),
}


def adding(path, text):
    """A patch that creates a file."""
    lines = text.splitlines()
    return f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1,{len(lines)} @@\n" + "".join(
        f"+{line}\n" for line in lines
    )
