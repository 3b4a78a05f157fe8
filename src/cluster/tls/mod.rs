//! TLS settings that accept the certificates and keys that kubectl accepts.

mod curves;
mod trust;

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use kube::client::ConfigExt;
use kube::config::AuthInfo;
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};
use secrecy::ExposeSecret;

use crate::error::{Error, Result, with_causes};
pub use curves::install_cryptography;
use trust::Trusted;

pub fn settings(config: &kube::Config) -> Result<ClientConfig> {
    let listed = listed_certificates(config);
    let mut anonymous = config.clone();
    anonymous.auth_info = AuthInfo::default();
    // Otherwise `kube` would load authorities that are not used, and fail on a broken one.
    if listed.is_some() || config.accept_invalid_certs {
        anonymous.root_cert = Some(Vec::new());
    }
    let mut tls = anonymous.rustls_client_config().map_err(|error| {
        let cause = with_causes(&error);
        Error::new(format!("cannot load the certificate authorities: {cause}"))
    })?;
    if let Some(listed) = listed {
        let algorithms = tls.crypto_provider().signature_verification_algorithms;
        let trusted = Trusted::new(listed, algorithms);
        if trusted.is_empty() && config.root_cert.is_some() {
            return Err(Error::new(
                "the kubeconfig's `certificate-authority` holds no certificate in PEM form",
            ));
        }
        tls.dangerous().set_certificate_verifier(Arc::new(trusted));
    }
    if let Some(identity) = identity(&config.auth_info, &tls)? {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    }
    Ok(tls)
}

/// None where `kube` decides: with no check at all, in a pod, where it follows the authority's
/// file as it rotates, and on systems that check certificates themselves.
fn listed_certificates(config: &kube::Config) -> Option<Vec<Vec<u8>>> {
    if config.accept_invalid_certs || config.root_cert_file.is_some() {
        return None;
    }
    let of_the_system = || {
        let found = rustls_native_certs::load_native_certs().certs;
        found.iter().map(|it| it.to_vec()).collect()
    };
    let listed = config.root_cert.clone();
    listed.or_else(|| cfg!(target_os = "linux").then(of_the_system))
}

/// What to do if the handshake failed for a certificate, which a retry cannot fix.
pub fn advice(cause: &str) -> Option<&'static str> {
    let (_, fault) = cause.split_once("invalid peer certificate")?;
    Some(if fault.contains("CaUsedAsEndEntity") {
        "the server's certificate is marked as an authority; add that very certificate to the kubeconfig's `certificate-authority`"
    } else if fault.contains("UnsupportedSignatureAlgorithm") {
        "devloop cannot check this kind of signature; add the server's own certificate to the kubeconfig's `certificate-authority`"
    } else if fault.contains("BadSignature") {
        "fetch the cluster's kubeconfig again; an RSA key of fewer than 2048 bits also gives this error"
    } else {
        "fetch the cluster's kubeconfig again, or check its `certificate-authority` and `tls-server-name`"
    })
}

/// Each certificate of a PEM file. As in Go, a broken one does not spoil the others.
pub fn certificates(pem: &[u8]) -> Vec<Vec<u8>> {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    let text = String::from_utf8_lossy(pem);
    let read = |rest| CertificateDer::from_pem_slice(format!("{BEGIN}{rest}").as_bytes()).ok();
    let found = text.split(BEGIN).skip(1).filter_map(read);
    found.map(|certificate| certificate.to_vec()).collect()
}

/// The content of a kubeconfig's field `NAME-data`, or else of the file that `NAME` names.
pub fn data_or_file(name: &str, data: Option<&str>, file: Option<&str>) -> Result<Option<Vec<u8>>> {
    let content = match (data, file) {
        (Some(data), _) => BASE64
            .decode(data)
            .map_err(|_| Error::new(format!("the kubeconfig's `{name}-data` is not base64"))),
        (None, Some(file)) => crate::text::read_bytes(file.as_ref())
            .map_err(|error| error.about(format!("the kubeconfig's `{name}`"))),
        (None, None) => return Ok(None),
    };
    content.map(Some)
}

/// rustls's own way to set it refuses the version 1 certificates that `openssl x509 -req` writes.
fn identity(user: &AuthInfo, tls: &ClientConfig) -> Result<Option<CertifiedKey>> {
    let (data, file) = (&user.client_certificate_data, &user.client_certificate);
    let Some(pem) = data_or_file("client-certificate", data.as_deref(), file.as_deref())? else {
        return Ok(None);
    };
    let chain: Vec<_> = certificates(&pem).into_iter().map(Into::into).collect();
    if chain.is_empty() {
        return Err(Error::new(
            "the kubeconfig's client certificate is not in PEM form",
        ));
    }
    let data = user.client_key_data.as_ref().map(|key| key.expose_secret());
    let key = data_or_file("client-key", data, user.client_key.as_deref())?
        .ok_or_else(|| Error::new("the kubeconfig's user has a client certificate but no key"))?;
    let identity = CertifiedKey::new(chain, signing_key(&key, tls)?);
    match identity.keys_match() {
        Err(rustls::Error::InconsistentKeys(rustls::InconsistentKeys::KeyMismatch)) => Err(
            Error::new("the kubeconfig's client key does not belong to its certificate"),
        ),
        _ => Ok(Some(identity)),
    }
}

/// The parsers' messages could quote the key, so they are left out.
fn signing_key(pem: &[u8], tls: &ClientConfig) -> Result<Arc<dyn SigningKey>> {
    let labelled = PrivateKeyDer::from_pem_slice(pem).map_err(|_| {
        Error::new("the kubeconfig's client key is not an unencrypted key in PEM form")
    })?;
    // Go goes by the content, and some tools write the wrong label.
    let der = labelled.secret_der();
    let usual = PrivateKeyDer::try_from(der).ok().and_then(|key| {
        let keys = tls.crypto_provider().key_provider;
        keys.load_private_key(key.clone_key()).ok()
    });
    usual.or_else(|| curves::signing_key(der)).ok_or_else(|| {
        Error::new("the kubeconfig's client key is of a kind that devloop cannot use")
            .hint("use an ECDSA or Ed25519 key, or an RSA key of 2048 to 4096 bits")
    })
}
