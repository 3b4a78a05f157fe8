//! TLS settings that accept the certificates that kubectl accepts.
//!
//! rustls is stricter than Go in two ways that hand-made clusters meet: `openssl x509 -req` writes
//! version 1 client certificates, and `openssl req -x509` marks a server's own one as an authority.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use secrecy::ExposeSecret;

use crate::error::{Error, Result, with_causes};

pub fn settings(config: &kube::Config) -> Result<ClientConfig> {
    let mut anonymous = config.clone();
    anonymous.auth_info = AuthInfo::default();
    let mut tls = anonymous
        .rustls_client_config()
        .map_err(unusable("certificate authority"))?;
    // In a pod, `kube` follows the authority's file as it rotates.
    if let Some(roots) = &config.root_cert
        && !config.accept_invalid_certs
        && config.root_cert_file.is_none()
    {
        let trusted = Trusted::new(roots, tls.crypto_provider().clone())?;
        tls.dangerous().set_certificate_verifier(Arc::new(trusted));
    }
    if let Some(identity) = identity(&config.auth_info, &tls)? {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    Ok(tls)
}

/// Whether the handshake failed for a certificate, which a retry cannot fix.
pub fn is_about_certificates(cause: &str) -> bool {
    cause.contains("invalid peer certificate")
}

fn identity(user: &AuthInfo, tls: &ClientConfig) -> Result<Option<CertifiedKey>> {
    let key_data = user
        .client_key_data
        .as_ref()
        .map(ExposeSecret::expose_secret);
    let certificates = pem(
        user.client_certificate_data.as_deref(),
        user.client_certificate.as_deref(),
    )?;
    let (certificates, key) = match (certificates, pem(key_data, user.client_key.as_deref())?) {
        (Some(certificates), Some(key)) => (certificates, key),
        (Some(_), None) => {
            return Err(Error::new(
                "the kubeconfig's user has a client certificate but no key",
            ));
        }
        (None, _) => return Ok(None),
    };
    let chain: Vec<_> = CertificateDer::pem_slice_iter(&certificates)
        .flatten()
        .collect();
    if chain.is_empty() {
        return Err(Error::new(
            "the kubeconfig's client certificate is not in PEM form",
        ));
    }
    // The parser's message could quote the key.
    let key = PrivateKeyDer::from_pem_slice(&key).map_err(|_| {
        Error::new("the kubeconfig's client key is not an unencrypted key in PEM form")
    })?;
    let key = tls
        .crypto_provider()
        .key_provider
        .load_private_key(key)
        .map_err(unusable("client key"))?;
    let identity = CertifiedKey::new(chain, key);
    match identity.keys_match() {
        Err(rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) => Err(
            Error::new("the kubeconfig's client key does not belong to its certificate"),
        ),
        _ => Ok(Some(identity)),
    }
}

fn pem(data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>> {
    match data {
        Some(data) => BASE64
            .decode(data)
            .map(Some)
            .map_err(|_| Error::new("the kubeconfig's client certificate or key is not base64")),
        None => file
            .map(|file| crate::text::read_bytes(file.as_ref()))
            .transpose(),
    }
}

fn unusable<E: std::error::Error + 'static>(what: &str) -> impl Fn(E) -> Error {
    move |error| {
        Error::new(format!(
            "the kubeconfig's {what} cannot be used: {}",
            with_causes(&error)
        ))
    }
}

/// Trusts what the kubeconfig's authorities signed, and those certificates themselves.
#[derive(Debug)]
struct Trusted {
    roots: Vec<Vec<u8>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl Trusted {
    fn new(roots: &[Vec<u8>], provider: Arc<CryptoProvider>) -> Result<Self> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().map(|root| root.as_slice().into()));
        let usual = WebPkiServerVerifier::builder_with_provider(store.into(), provider)
            .build()
            .map_err(unusable("certificate authority"))?;
        Ok(Self {
            roots: roots.to_vec(),
            usual,
        })
    }
}

impl ServerCertVerifier for Trusted {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        match self
            .usual
            .verify_server_cert(certificate, intermediates, name, ocsp, now)
        {
            // An authority used as a server is reported only once its dates have passed the check.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if self.roots.iter().any(|root| *root == **certificate) =>
            {
                verify_server_name(&ParsedCertificate::try_from(certificate)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual
            .verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual
            .verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

    use super::*;

    fn own_authority(last_year: i32) -> CertificateDer<'static> {
        let mut fields = CertificateParams::new(["api.test".to_owned()]).unwrap();
        fields.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        fields.not_after = rcgen::date_time_ymd(last_year, 1, 1);
        fields
            .self_signed(&KeyPair::generate().unwrap())
            .unwrap()
            .into()
    }

    #[test]
    fn a_server_that_is_its_own_authority_must_be_listed_in_date_and_rightly_named() {
        let (listed, expired, stranger) = (
            own_authority(3000),
            own_authority(2001),
            own_authority(3000),
        );
        #[expect(deprecated, reason = "the same provider as the program's own")]
        let provider = rustls::crypto::ring::default_provider();
        let trusted = Trusted::new(&[listed.to_vec(), expired.to_vec()], provider.into()).unwrap();
        let accepts = |certificate, name: &'static str| {
            trusted
                .verify_server_cert(
                    certificate,
                    &[],
                    &name.try_into().unwrap(),
                    &[],
                    UnixTime::now(),
                )
                .is_ok()
        };
        assert!(accepts(&listed, "api.test"));
        assert!(!accepts(&listed, "other.test"));
        assert!(!accepts(&expired, "api.test"));
        assert!(!accepts(&stranger, "api.test"));
    }
}
