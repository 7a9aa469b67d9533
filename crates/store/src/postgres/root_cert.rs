//! `sslrootcert`: a file with the only certificates that are trusted for the database.

use std::path::PathBuf;
use std::sync::Arc;

use botpace_tower::BoxError;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

#[derive(Clone, PartialEq)]
pub(super) struct RootCert {
    pub(super) file: PathBuf,
    /// As in psql, only `sslmode=verify-full` compares the host's name with the certificate's.
    pub(super) checks_name: bool,
}

#[derive(Debug)]
struct Verifier {
    trusted: Vec<CertificateDer<'static>>,
    by_authority: Arc<WebPkiServerVerifier>,
    checks_name: bool,
}

impl RootCert {
    pub(super) fn apply_to(&self, tls: &mut ClientConfig) -> Result<(), BoxError> {
        let unusable = |why: &dyn std::fmt::Display| {
            format!("cannot use the sslrootcert {}: {why}", self.file.display())
        };
        let trusted = CertificateDer::pem_file_iter(&self.file)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(|error| unusable(&error))?;
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let provider = tls.crypto_provider().clone();
        let by_authority = WebPkiServerVerifier::builder_with_provider(roots.into(), provider)
            .build()
            .map_err(|_| unusable(&"it holds no certificate in PEM form"))?;
        let verifier = Verifier { trusted, by_authority, checks_name: self.checks_name };
        tls.dangerous().set_certificate_verifier(Arc::new(verifier));
        Ok(())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // A self-signed certificate is usually marked as an authority's, which rustls refuses for a
        // server. One that is itself in the file needs no authority.
        if self.trusted.iter().any(|it| it == certificate) {
            return Ok(ServerCertVerified::assertion());
        }
        match self.by_authority.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            // The name is checked last, so the chain is good.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_authority.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.by_authority.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.by_authority.supported_verify_schemes()
    }
}
