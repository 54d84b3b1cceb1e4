"""Files and folders that by their name hold credentials."""

import re

SUFFIXES = (
    *(".env", ".pem", ".key", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".keystore", ".keytab", ".kdbx"),
    *(".gpg", ".ovpn", ".tfvars", ".tfstate", ".publishsettings"),
)
# Whole words of a name, so that secretary.csv and tokenizer.json are ordinary.
WORDS = re.compile(
    r"""\b(?: credentials? | creds | secrets? | passwords? | passwds? | htpasswd | netrc | pgpass | kubeconfig
            | (?:api|access|private|root|ssh)\ ?keys? | id\ (?:rsa|dsa|ecdsa|ed25519)
            | service\ ?account | adminsdk | (?:access|auth|api|refresh)\ tokens? )\b
        | ^(?: (?:\w+\ )?token(?:\ (?:json|txt|pickle))? | keys?\ (?:json|txt) | auth\ json | kaggle\ json
             | cookies\ txt | rclone\ conf | env\ (?:local|prod|production|dev|staging) )$""",
    re.VERBOSE,
)
BACKUP = re.compile(r"(?:\.(?:bak|backup|old|orig|local|txt)|~)+$")


def holds_credentials(name: str) -> bool:
    """Whether this one part of a path says so."""
    words = " ".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    return BACKUP.sub("", name.lower()).endswith(SUFFIXES) or bool(WORDS.search(words))
