//! Tokens and queued calls are encrypted before any storage sees them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chacha20poly1305::aead::{Aead, Generate, KeyInit};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

const NONCE_BYTES: usize = 24;

/// The key that an outbox's secrets are encrypted with.
#[derive(Clone)]
pub struct SecretKey(XChaCha20Poly1305);

/// A value that only the key opens: a random nonce and then its JSON encrypted, in base64.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sealed(pub(crate) String);

impl SecretKey {
    /// The key that a secret stands for. The secret must be too long and random to guess.
    pub fn new(secret: &str) -> Self {
        let key = blake3::derive_key("botpace 2026-12-26 outbox at rest", secret.trim().as_bytes());
        Self(XChaCha20Poly1305::new(&key.into()))
    }

    /// A new secret from the system's randomness.
    pub fn generate_secret() -> String {
        BASE64_STANDARD.encode(chacha20poly1305::Key::generate())
    }

    pub(crate) fn seal(&self, value: &impl Serialize) -> Result<Sealed> {
        Ok(Sealed(BASE64_STANDARD.encode(self.encrypt(&serde_json::to_vec(value)?)?)))
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, sealed: &Sealed) -> Result<T> {
        let bytes = BASE64_STANDARD.decode(&sealed.0).map_err(|_| Error::WrongKey)?;
        Ok(serde_json::from_slice(&self.decrypt(&bytes)?)?)
    }

    pub(crate) fn encrypt(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        let nonce = XNonce::generate();
        let encrypted = self.0.encrypt(&nonce, bytes).map_err(|_| Error::WrongKey)?;
        Ok([&nonce[..], &encrypted].concat())
    }

    pub(crate) fn decrypt(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        let (nonce, rest) = bytes.split_first_chunk::<NONCE_BYTES>().ok_or(Error::WrongKey)?;
        self.0.decrypt(&(*nonce).into(), rest).map_err(|_| Error::WrongKey)
    }
}

impl std::fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("SecretKey")
    }
}
