//! Keys, certificates and a kubeconfig that exist for one sandbox only.
//!
//! Other users of the machine can reach loopback, so every server asks for one of these.

use std::path::{Path, PathBuf};

use base64::Engine;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;

use super::CONTEXT;
use crate::error::{Error, Result};

pub const AUTHORITY: &str = "ca.crt";
pub const CERTIFICATE: &str = "server.crt";
pub const KEY: &str = "server.key";
pub const ACCOUNTS_KEY: &str = "accounts.key";
pub const ACCOUNTS_PUBLIC_KEY: &str = "accounts.pub";
pub const TOKENS: &str = "tokens.csv";
/// The controllers' own copy: the user's command may edit the other one.
pub const CONTROLLERS_KUBECONFIG: &str = "controllers.kubeconfig";

pub struct Credentials {
    pub kubeconfig: PathBuf,
    pub authority_pem: String,
    pub token: String,
}

impl Credentials {
    /// Writes the files named above into `folder`, which only this user may enter.
    pub fn create(folder: &Path, server: &str) -> Result<Self> {
        let authority_pem = write_keys(folder)?;
        let (token, controllers_token) = (random_token()?, random_token()?);
        let users = format!(
            "{token},admin,admin,system:masters\n\
             {controllers_token},controllers,controllers,system:masters\n"
        );
        fs_err::write(folder.join(TOKENS), users)?;
        let kubeconfig = folder.join("kubeconfig");
        for (path, token) in [
            (&kubeconfig, &token),
            (&folder.join(CONTROLLERS_KUBECONFIG), &controllers_token),
        ] {
            fs_err::write(path, kubeconfig_text(server, &authority_pem, token))?;
            crate::platform::set_file_mode(path, 0o600)?;
        }
        Ok(Self {
            kubeconfig,
            authority_pem,
            token,
        })
    }
}

/// Returns the authority's certificate. Its key is never stored.
fn write_keys(folder: &Path) -> Result<String> {
    let files = keys().map_err(|error| Error::new(format!("cannot make a key: {error}")))?;
    for (name, pem) in &files {
        fs_err::write(folder.join(name), pem)?;
    }
    let [(_, authority), ..] = files;
    Ok(authority)
}

fn keys() -> Result<[(&'static str, String); 5], rcgen::Error> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority
        .distinguished_name
        .push(DnType::CommonName, format!("{CONTEXT}-ca"));
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let mut server = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()])?;
    server.distinguished_name.push(DnType::CommonName, CONTEXT);
    server.use_authority_key_identifier_extension = true;
    let (key, accounts) = (KeyPair::generate()?, KeyPair::generate()?);
    Ok([
        (AUTHORITY, authority.pem()),
        (CERTIFICATE, server.signed_by(&key, &authority)?.pem()),
        (KEY, key.serialize_pem()),
        (ACCOUNTS_KEY, accounts.serialize_pem()),
        (ACCOUNTS_PUBLIC_KEY, accounts.public_key_pem()),
    ])
}

fn random_token() -> Result<String> {
    let mut bytes = [0; 24];
    rustls::crypto::CryptoProvider::get_default()
        .and_then(|provider| provider.secure_random.fill(&mut bytes).ok())
        .ok_or_else(|| Error::new("the system gave no random numbers"))?;
    Ok(hex::encode(bytes))
}

fn kubeconfig_text(server: &str, authority_pem: &str, token: &str) -> String {
    let authority = base64::engine::general_purpose::STANDARD.encode(authority_pem);
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": CONTEXT,
        "clusters": [{
            "name": CONTEXT,
            "cluster": {"server": server, "certificate-authority-data": authority},
        }],
        "users": [{"name": CONTEXT, "user": {"token": token}}],
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
    });
    format!("{config:#}\n")
}
