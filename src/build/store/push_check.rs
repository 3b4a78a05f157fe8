//! Finds out whether an image could be pushed, by sending a manifest that no registry can store.
//!
//! A registry checks the login before the content. Opening an upload would show the same, but
//! even a cancelled one leaves files behind.

use oci_client::Reference as Address;
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{IMAGE_CONFIG_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE};
use oci_client::secrets::RegistryAuth;
use serde_json::{Value, json};

use super::registry::{Registries, locate};
use crate::error::{Error, Result, with_causes};
use crate::image::Reference;

const ELSEWHERE: &str = "name a registry of yours with --default-repo";

impl Registries {
    /// Gives a warning if the answer leaves a doubt. Errors name the registry and not the image,
    /// so that those of many images can be merged.
    pub async fn check_push(&self, image: &Reference) -> Result<Option<Error>> {
        // Nothing has this digest: neither the manifest nor the blob that it lists.
        let digest = format!("sha256:{}", "0".repeat(64));
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": OCI_IMAGE_MEDIA_TYPE,
            "config": {"mediaType": IMAGE_CONFIG_MEDIA_TYPE, "digest": digest, "size": 2},
            "layers": [],
        });
        let (host, named) = locate(image);
        // The client panics on a success with no `Location`, unless its URL ends with the tag.
        let repository = named.repository().to_owned();
        let address = Address::with_tag_and_digest(host.into(), repository, digest.clone(), digest);
        let login = self.login(image).await?;
        let auth = login.auth.clone().unwrap_or(RegistryAuth::Anonymous);
        let mut cause = String::new();
        for client in &login.clients {
            (client.store_auth_if_needed(address.resolve_registry(), &auth)).await;
            let kind = http::HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE);
            match client
                .push_manifest_raw(&address, manifest.to_string(), kind)
                .await
            {
                Err(OciDistributionError::RequestError(error)) => {
                    cause = with_causes(&error.without_url());
                }
                Err(OciDistributionError::ServerError { code, message, .. }) => {
                    return judge(host, code, &message, &login.auth);
                }
                _ => return Err(not_a_registry(host, "it has no objection to any content")),
            }
        }
        let hint = match cause.contains("certificate") {
            true => format!(
                "copy its authority's certificate to ~/.docker/certs.d/{host}/ca.crt, or pass --insecure-registry {host}"
            ),
            false => unreachable_hint(host),
        };
        Err(Error::new(format!("cannot reach {host}: {cause}")).hint(hint))
    }
}

pub fn unreachable_hint(host: &str) -> String {
    format!("check its name, and your VPN or proxy, with `curl -i https://{host}/v2/`")
}

fn judge(
    host: &str,
    status: u16,
    body: &str,
    auth: &Result<RegistryAuth>,
) -> Result<Option<Error>> {
    let body: Value = serde_json::from_str(body).unwrap_or_default();
    let field = |name: &str| body["errors"][0][name].as_str();
    let said = field("message")
        .map(|it| format!(": {it}"))
        .unwrap_or_default();
    let log_in = format!("run `docker login {host}`");
    Err(match (status, field("code"), auth) {
        (401 | 403, _, Err(cause)) => {
            let error = Error::new(format!("your login for {host} cannot be read: {cause}"));
            error.hint(cause.next_step().unwrap_or(&log_in))
        }
        (401 | 403, _, Ok(RegistryAuth::Anonymous)) => {
            Error::new(format!("you are not logged in to {host}"))
                .hint(format!("{log_in}, or {ELSEWHERE}"))
        }
        (401 | 403, ..) => Error::new(format!("{host} does not let your login push{said}"))
            .hint(format!("{log_in} as a user who may, or {ELSEWHERE}")),
        (405, ..) => Error::new(format!("{host} takes no pushes{said}")).hint(ELSEWHERE),
        (400 | 404, Some("NAME_UNKNOWN"), _) => {
            let doubt = Error::new(format!("{host} has no such repository{said}"));
            return Ok(Some(doubt.hint(
                "create it, unless this registry does so at the first push",
            )));
        }
        (400 | 404, Some(code), _) if code != "NAME_INVALID" => return Ok(None),
        _ => not_a_registry(host, &format!("status {status}{said}")),
    })
}

fn not_a_registry(host: &str, cause: &str) -> Error {
    Error::new(format!(
        "{host} does not answer a push as expected: {cause}"
    ))
    .hint(unreachable_hint(host))
}
