//! Finds the certificate authorities that Docker or Podman trusts for one registry.

use std::path::PathBuf;

use oci_client::client::{Certificate, CertificateEncoding};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::engine_address::config_folder;

const SYSTEM_FOLDERS: [&str; 2] = ["/etc/docker", "/etc/containers"];

/// Those in `certs.d/HOST/*.crt`. They count beside the system's own.
pub fn for_host(host: &str) -> Vec<Certificate> {
    let podmans = std::env::home_dir().map(|home| home.join(".config/containers"));
    let folders =
        (config_folder().into_iter().chain(podmans)).chain(SYSTEM_FOLDERS.map(PathBuf::from));
    let entries = folders.filter_map(|folder| folder.join("certs.d").join(host).read_dir().ok());
    let files = entries.flatten().flatten().map(|entry| entry.path());
    files
        .filter(|file| file.extension().is_some_and(|ending| ending == "crt"))
        .filter_map(|file| CertificateDer::pem_file_iter(file).ok())
        .flat_map(|certificates| certificates.map_while(Result::ok))
        .map(|certificate| Certificate {
            encoding: CertificateEncoding::Der,
            data: certificate.to_vec(),
        })
        .collect()
}
