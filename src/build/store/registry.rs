//! Reads and writes manifests in registries, with the credentials that Docker would use.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, ImageIndexEntry,
    OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference as Address};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::authorities;
use super::credentials::{self, PodmanLogin};
use crate::build::blocking;
use crate::build::image_config::ImageConfig;
use crate::build::memo::Memo;
use crate::build::platforms::Platform;
use crate::error::{Error, Result, with_causes};
use crate::image::{NodePlatforms, Reference};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const READ_TIMEOUT: Duration = Duration::from_secs(30);
const MANIFEST_TYPES: [&str; 4] = [
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
];

pub struct Registries {
    insecure: Vec<String>,
    logins: Memo<(String, Option<PodmanLogin>), Result<Arc<Login>>>,
}

pub(super) struct Login {
    /// For HTTPS and perhaps for HTTP. They are tried in order, until one can connect.
    pub clients: Vec<Client>,
    /// Without credentials, what is public can still be read.
    pub auth: Result<RegistryAuth>,
}

impl Login {
    fn explain(&self, host: &str, image: &Reference, error: &OciDistributionError) -> Error {
        let refusal = |cause: &str| Error::new(format!("the registry refuses {image}: {cause}"));
        match error {
            OciDistributionError::UnauthorizedError { .. }
            | OciDistributionError::AuthenticationFailure(_) => {
                let refusal = refusal("not authorized").hint(format!("run `docker login {host}`"));
                match &self.auth {
                    Ok(_) => refusal,
                    Err(cause) => refusal.note(cause.message()),
                }
            }
            OciDistributionError::RegistryError { envelope, .. } => {
                let causes = envelope.errors.iter().map(|error| &*error.message);
                refusal(&Vec::from_iter(causes).join("; "))
            }
            other => refusal(&other.to_string()),
        }
    }
}

impl Registries {
    pub fn new(insecure: &[String]) -> Self {
        Self {
            insecure: insecure.to_vec(),
            logins: Memo::default(),
        }
    }

    pub fn is_insecure(&self, image: &Reference) -> bool {
        is_insecure(image, &self.insecure)
    }

    pub async fn digest(&self, image: &Reference) -> Result<String> {
        self.call(image, |client, address, auth| async move {
            client.fetch_manifest_digest(&address, &auth).await
        })
        .await
    }

    pub async fn platforms(&self, image: &Reference) -> Result<NodePlatforms> {
        let labels = |it: &Value| {
            let text = |key: &str| it[key].as_str().map(str::to_owned);
            // An attestation is listed as an image for `unknown/unknown`.
            (text("os").filter(|os| os != "unknown")).zip(text("architecture"))
        };
        let manifest = self.manifest(image).await?;
        let manifest: Value = serde_json::from_slice(&manifest).unwrap_or_default();
        Ok(match manifest["manifests"].as_array() {
            Some(listed) => (listed.iter().filter_map(|it| labels(&it["platform"]))).collect(),
            None => NodePlatforms::from_iter(labels(&self.whole_config(image).await?)),
        })
    }

    async fn whole_config(&self, image: &Reference) -> Result<Value> {
        let (_, _, text) = self
            .call(image, |client, address, auth| async move {
                client.pull_manifest_and_config(&address, &auth).await
            })
            .await?;
        Ok(serde_json::from_str(&text).unwrap_or_default())
    }

    pub async fn config(&self, image: &Reference) -> Result<ImageConfig> {
        let mut whole = self.whole_config(image).await?;
        let config: Result<Option<_>, _> =
            serde_json::from_value(whole.get_mut("config").map(Value::take).unwrap_or_default());
        config
            .map(Option::unwrap_or_default)
            .map_err(|error| Error::new(format!("the config of {image} is broken: {error}")))
    }

    /// Makes the tag of `image` name `digest`, which fails if its repository has no such manifest.
    pub async fn tag(&self, image: &Reference, digest: &str) -> Result<()> {
        if self
            .digest(image)
            .await
            .is_ok_and(|current| current == digest)
        {
            return Ok(());
        }
        self.put(image, self.manifest(&image.pinned(digest)).await?)
            .await
    }

    /// Lists images that are pushed already as the platforms of one, and gives the list's digest.
    pub async fn join(&self, image: &Reference, parts: &[(&Platform, String)]) -> Result<String> {
        let mut entries = Vec::new();
        for (platform, digest) in parts {
            let manifest = self.manifest(&image.pinned(digest)).await?;
            let parsed: Value = serde_json::from_slice(&manifest).unwrap_or_default();
            match parsed["manifests"].as_array() {
                Some(listed) => entries.extend(listed.iter().cloned()),
                None => entries.push(json!({"mediaType": media_type(&manifest), "size": manifest.len(), "digest": digest, "platform": platform})),
            }
        }
        let is_dockers = entries
            .iter()
            .all(|entry| entry["mediaType"] == IMAGE_MANIFEST_MEDIA_TYPE);
        let kind = if is_dockers {
            IMAGE_MANIFEST_LIST_MEDIA_TYPE
        } else {
            OCI_IMAGE_INDEX_MEDIA_TYPE
        };
        let list = Bytes::from(
            json!({"schemaVersion": 2, "mediaType": kind, "manifests": entries}).to_string(),
        );
        self.put(image, list.clone()).await?;
        Ok(format!("sha256:{}", hex::encode(Sha256::digest(&list))))
    }

    async fn manifest(&self, image: &Reference) -> Result<Bytes> {
        let pulled = self.call(image, |client, address, auth| async move {
            client
                .pull_manifest_raw(&address, &auth, &MANIFEST_TYPES)
                .await
        });
        Ok(pulled.await?.0)
    }

    async fn put(&self, image: &Reference, manifest: Bytes) -> Result<()> {
        let (manifest, kind) = (&manifest, media_type(&manifest));
        let pushed = self.call(image, |client, address, auth| async move {
            client
                .store_auth_if_needed(address.resolve_registry(), &auth)
                .await;
            client
                .push_manifest_raw(
                    &address,
                    manifest.clone(),
                    http::HeaderValue::from_static(kind),
                )
                .await
        });
        pushed.await.map(drop)
    }

    pub(super) async fn login(&self, image: &Reference) -> Result<Arc<Login>> {
        let (host, address) = locate(image);
        let podman = PodmanLogin::find(host, address.repository());
        let key = (host.to_owned(), podman.clone());
        let login = log_in(host, podman, self.is_insecure(image));
        self.logins.get(key, login).await
    }

    async fn call<T, F>(
        &self,
        image: &Reference,
        request: impl Fn(Client, Address, RegistryAuth) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T, OciDistributionError>>,
    {
        let (host, address) = locate(image);
        let login = self.login(image).await?;
        let auth = login.auth.clone().unwrap_or(RegistryAuth::Anonymous);
        let mut cause = String::new();
        for client in &login.clients {
            match request(client.clone(), address.clone(), auth.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(error @ OciDistributionError::RequestError(_)) => cause = with_causes(&error),
                Err(error) => return Err(login.explain(host, image, &error)),
            }
        }
        Err(
            Error::new(format!("cannot reach the registry of {image}: {cause}")).hint(format!(
                "if its certificate is not trusted, put its authority in ~/.docker/certs.d/{host}/ca.crt, or pass --insecure-registry {host}"
            )),
        )
    }
}

/// Whether the image's registry may be reached without a valid certificate, as loopback always may.
fn is_insecure(image: &Reference, listed: &[String]) -> bool {
    let (host, _) = locate(image);
    let name = host
        .rsplit_once(':')
        .filter(|_| !host.ends_with(']'))
        .map_or(host, |(name, _)| name);
    let is_loopback = name
        .trim_matches(['[', ']'])
        .parse::<IpAddr>()
        .is_ok_and(|address| address.is_loopback());
    is_loopback
        || name == "localhost"
        || name.ends_with(".localhost")
        || listed.iter().any(|insecure| insecure == host)
}

/// The registry's host, and the image as that registry knows it.
pub(super) fn locate(image: &Reference) -> (&str, Address) {
    let (host, path) = match image.domain() {
        "index.docker.io" => ("docker.io", image.path()),
        domain if domain.contains(['.', ':']) || domain == "localhost" => (domain, image.path()),
        _ => ("docker.io", image.name.as_str()),
    };
    let path = if host == "docker.io" && !path.contains('/') {
        format!("library/{path}")
    } else {
        path.to_owned()
    };
    let address = match &image.digest {
        Some(digest) => Address::with_digest(host.to_owned(), path, digest.clone()),
        None => Address::with_tag(host.to_owned(), path, image.tag_or_latest().to_owned()),
    };
    (host, address)
}

async fn log_in(host: &str, podman: Option<PodmanLogin>, is_insecure: bool) -> Result<Arc<Login>> {
    let authorities = authorities::for_host(host);
    let host = host.to_owned();
    let auth = blocking(move || credentials::find(&host, podman.as_ref())).await;
    let protocols = [ClientProtocol::Https]
        .into_iter()
        .chain(is_insecure.then_some(ClientProtocol::Http));
    let clients = protocols.map(|protocol| {
        Client::try_from(ClientConfig {
            protocol,
            accept_invalid_certificates: is_insecure,
            extra_root_certificates: authorities.clone(),
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(READ_TIMEOUT),
            platform_resolver: Some(Box::new(any_linux_image)),
            user_agent: concat!("devloop/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        })
    });
    let clients = clients
        .collect::<Result<_, _>>()
        .map_err(|error| Error::new(with_causes(&error)))?;
    Ok(Arc::new(Login { clients, auth }))
}

/// The parts of a config that devloop reads are the same on every processor.
fn any_linux_image(entries: &[ImageIndexEntry]) -> Option<String> {
    let is_linux = |entry: &&ImageIndexEntry| {
        entry
            .platform
            .as_ref()
            .is_some_and(|platform| platform.os.to_string() == "linux")
    };
    entries
        .iter()
        .find(is_linux)
        .or(entries.first())
        .map(|entry| entry.digest.clone())
}

fn media_type(manifest: &[u8]) -> &'static str {
    let parsed: Value = serde_json::from_slice(manifest).unwrap_or_default();
    let implied = if parsed["manifests"].is_array() {
        OCI_IMAGE_INDEX_MEDIA_TYPE
    } else {
        OCI_IMAGE_MEDIA_TYPE
    };
    MANIFEST_TYPES
        .into_iter()
        .find(|known| parsed["mediaType"] == *known)
        .unwrap_or(implied)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_says_which_registry_holds_it_and_how_far_to_trust_that() {
        let cases = [
            ("app", "docker.io/library/app:latest", false),
            ("team/app:1", "docker.io/team/app:1", false),
            ("localhost/app", "localhost/app:latest", true),
            ("[::1]:5000/app", "[::1]:5000/app:latest", true),
            (
                "127.0.0.1.example.test/app",
                "127.0.0.1.example.test/app:latest",
                false,
            ),
            ("lab.test:5000/app", "lab.test:5000/app:latest", true),
        ];
        for (text, address, insecure) in cases {
            let image = Reference::parse(text).unwrap();
            assert_eq!(
                (
                    locate(&image).1.whole().as_str(),
                    is_insecure(&image, &["lab.test:5000".into()])
                ),
                (address, insecure)
            );
        }
    }
}
