"""A keyring plugin. KEYRING_LOGINS maps each service to a user and a password."""

import json
import os

from keyring.backend import KeyringBackend
from keyring.credentials import SimpleCredential


class Keyring(KeyringBackend):
    priority = 1

    def get_credential(self, service, username):
        login = json.loads(os.environ["KEYRING_LOGINS"]).get(service)
        return SimpleCredential(*login) if login and username in (None, login[0]) else None

    def get_password(self, service, username):
        found = self.get_credential(service, username)
        return found.password if found else None

    def set_password(self, service, username, password):
        raise NotImplementedError
