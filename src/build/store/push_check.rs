//! Finds out whether an image could be pushed, by opening an upload and cancelling it.

use http::{Method, StatusCode, header};
use oci_client::errors::{OciDistributionError, OciEnvelope};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference as Address, RegistryOperation};
use reqwest::{Certificate, RequestBuilder, Response, Url};

use super::authorities;
use super::registry::{Registries, locate};
use crate::error::{Error, Result, with_causes};
use crate::image::Reference;

impl Registries {
    /// Errors name the registry and not the image, so that those of many images can be merged.
    pub async fn check_push(&self, image: &Reference) -> Result<()> {
        let (host, address) = locate(image);
        let login = self.login(image).await?;
        let auth = login.auth.clone().unwrap_or(RegistryAuth::Anonymous);
        let http = http_client(host, self.is_insecure(image));
        let http = http.map_err(|error| Error::new(with_causes(&error)))?;
        let mut cause = String::new();
        for (client, scheme) in login.clients.iter().zip(["https", "http"]) {
            let (status, said) = match try_upload(client, &http, scheme, &address, &auth).await {
                Ok(None) => return Ok(()),
                Ok(Some(refusal)) => (refusal.status(), reason_in(refusal).await),
                Err(OciDistributionError::AuthenticationFailure(_)) => {
                    (StatusCode::UNAUTHORIZED, String::new())
                }
                Err(OciDistributionError::RequestError(error)) => {
                    cause = with_causes(&error.without_url());
                    continue;
                }
                Err(_) => return Err(not_a_registry(host, "its token cannot be read")),
            };
            return Err(refusal(host, status, &said, &login.auth));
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

/// Gives the registry's answer if that is a refusal.
async fn try_upload(
    client: &Client,
    http: &reqwest::Client,
    scheme: &str,
    address: &Address,
    auth: &RegistryAuth,
) -> Result<Option<Response>, OciDistributionError> {
    let token = client.auth(address, auth, RegistryOperation::Push).await?;
    let (host, repository) = (address.resolve_registry(), address.repository());
    let uploads = Url::parse(&format!("{scheme}://{host}/v2/{repository}/blobs/uploads/"))
        .map_err(|error| OciDistributionError::UrlParseError(error.to_string()))?;
    let sign = |request: RequestBuilder| match (&token, auth) {
        (Some(token), _) => request.bearer_auth(token),
        (None, RegistryAuth::Basic(user, password)) => request.basic_auth(user, Some(password)),
        _ => request,
    };
    let send = async |method: Method, url: &Url| {
        let request =
            || (http.request(method.clone(), url.clone())).header(header::CONTENT_LENGTH, 0);
        // As with Docker, the login goes only to the registry itself, and only once it asks.
        let answer = request().send().await?;
        match answer.status() == StatusCode::UNAUTHORIZED && url.origin() == uploads.origin() {
            true => sign(request()).send().await,
            false => Ok(answer),
        }
    };
    let opened = match token {
        Some(_) => {
            sign(http.post(uploads.clone()).header(header::CONTENT_LENGTH, 0))
                .send()
                .await?
        }
        None => send(Method::POST, &uploads).await?,
    };
    if opened.status() != StatusCode::ACCEPTED {
        return Ok(Some(opened));
    }
    let location = opened.headers().get(header::LOCATION);
    if let Some(upload) = location.and_then(|it| uploads.join(it.to_str().ok()?).ok()) {
        // A registry that lets no upload be cancelled expires it by itself.
        let _ = send(Method::DELETE, &upload).await;
    }
    Ok(None)
}

fn http_client(host: &str, is_insecure: bool) -> reqwest::Result<reqwest::Client> {
    let trusted = authorities::for_host(host);
    let trusted = trusted.iter().map(|it| Certificate::from_der(&it.data));
    reqwest::Client::builder()
        .danger_accept_invalid_certs(is_insecure)
        .tls_certs_merge(trusted.collect::<reqwest::Result<Vec<_>>>()?)
        .user_agent(concat!("devloop/", env!("CARGO_PKG_VERSION")))
        .build()
}

async fn reason_in(refusal: Response) -> String {
    let body = refusal.bytes().await.unwrap_or_default();
    let envelope = serde_json::from_slice::<OciEnvelope>(&body).ok();
    let first = envelope.and_then(|it| it.errors.into_iter().next());
    first.map_or_else(String::new, |error| format!(": {}", error.message))
}

fn refusal(host: &str, status: StatusCode, said: &str, auth: &Result<RegistryAuth>) -> Error {
    let log_in = format!("run `docker login {host}`");
    let elsewhere = "name a registry of yours with --default-repo";
    match (status.as_u16(), auth) {
        (401 | 403, Err(cause)) => {
            let error = Error::new(format!("your login for {host} cannot be read: {cause}"));
            error.hint(cause.next_step().unwrap_or(&log_in))
        }
        (401 | 403, Ok(RegistryAuth::Anonymous)) => {
            Error::new(format!("you are not logged in to {host}"))
                .hint(format!("{log_in}, or {elsewhere}"))
        }
        (401 | 403, _) => Error::new(format!("{host} does not let your login push{said}"))
            .hint(format!("{log_in} as a user who may, or {elsewhere}")),
        (404, _) if !said.is_empty() => Error::new(format!("{host} has no such repository{said}"))
            .hint(format!("create it, or {elsewhere}")),
        (405, _) => Error::new(format!("{host} is read-only{said}")).hint(elsewhere),
        _ => not_a_registry(host, &format!("{status}{said}")),
    }
}

fn not_a_registry(host: &str, cause: &str) -> Error {
    Error::new(format!("{host} does not open an upload: {cause}")).hint(unreachable_hint(host))
}
