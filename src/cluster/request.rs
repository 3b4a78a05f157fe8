//! A request to the API server, and its reply.

use bytes::Bytes;
use http::{Method, header};
use kube::client::Body;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde_json::Value;

use super::{ApiError, Resource};

const JSON: &str = "application/json";
const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
const AGGREGATED_DISCOVERY: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";

#[derive(Clone)]
pub struct Request {
    pub(super) method: Method,
    pub(super) uri: String,
    content_type: &'static str,
    accept: &'static str,
    pub(super) body: Bytes,
}

pub struct Reply {
    /// Whether the request made a new object.
    pub created: bool,
    pub body: Value,
    pub warnings: Vec<String>,
}

impl Request {
    pub fn get(path: String) -> Self {
        Self {
            method: Method::GET,
            uri: path,
            content_type: JSON,
            accept: JSON,
            body: Bytes::new(),
        }
    }

    /// Gets a collection. An empty `group` is the core group, and an empty `namespace` is none.
    pub fn collection(group: &str, version: &str, namespace: &str, plural: &str) -> Self {
        Self::get(Resource::new(group, version, "", plural, true).path(namespace))
    }

    /// Gets a collection of the core group.
    pub fn core(namespace: &str, plural: &str) -> Self {
        Self::collection("", "v1", namespace, plural)
    }

    pub fn post(path: String, body: &Value) -> Self {
        Self::with_body(Method::POST, JSON, path, body)
    }

    pub fn put(path: String, body: &Value) -> Self {
        Self::with_body(Method::PUT, JSON, path, body)
    }

    pub fn delete(path: String, options: &Value) -> Self {
        // Some gateways, such as older versions of Teleport, refuse a body that names no kind.
        let mut options = options.clone();
        (options["apiVersion"], options["kind"]) = ("v1".into(), "DeleteOptions".into());
        Self::with_body(Method::DELETE, JSON, path, &options)
    }

    pub fn merge_patch(path: String, patch: &Value) -> Self {
        Self::with_body(Method::PATCH, "application/merge-patch+json", path, patch)
    }

    pub fn json_patch(path: String, steps: &Value) -> Self {
        Self::with_body(Method::PATCH, "application/json-patch+json", path, steps)
    }

    /// A server-side apply that takes every field it names.
    pub fn apply(path: String, object: &Value) -> Self {
        let mut request =
            Self::with_body(Method::PATCH, "application/apply-patch+yaml", path, object);
        request.body = yaml_safe(request.body);
        request.query("force", "true")
    }

    fn with_body(method: Method, content_type: &'static str, path: String, body: &Value) -> Self {
        Self {
            method,
            content_type,
            body: body.to_string().into(),
            ..Self::get(path)
        }
    }

    /// Adds a name or a subresource to the path. It must come before any query.
    #[must_use]
    pub fn join(mut self, segment: &str) -> Self {
        self.uri = format!("{}/{}", self.uri, escape(segment));
        self
    }

    #[must_use]
    pub fn query(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        let separator = if self.uri.contains('?') { '&' } else { '?' };
        self.uri = format!(
            "{}{separator}{name}={}",
            self.uri,
            escape(&value.to_string())
        );
        self
    }

    /// Asks for the object's metadata alone, which keeps Secrets and large specs off the wire.
    #[must_use]
    pub fn metadata_only(mut self) -> Self {
        self.accept = METADATA;
        self
    }

    /// Asks `/api` or `/apis` for the kinds of every group at once. An older server lists only the groups.
    #[must_use]
    pub fn aggregated_discovery(mut self) -> Self {
        self.accept = AGGREGATED_DISCOVERY;
        self
    }

    /// The same request as a list, which has a media type of its own for metadata.
    pub(super) fn for_list(mut self) -> Self {
        if self.accept == METADATA {
            self.accept = METADATA_LIST;
        }
        self
    }

    /// Refuses a name that would reach another object, or the whole collection.
    pub(super) fn check_path(&self) -> Result<(), ApiError> {
        let path = self.uri.split('?').next().unwrap_or_default();
        let is_unsafe = |step: &&str| matches!(*step, "" | "." | "..") || step.contains("%2F");
        let Some(step) = path.split('/').skip(1).find(is_unsafe) else {
            return Ok(());
        };
        let name = percent_encoding::percent_decode_str(step).decode_utf8_lossy();
        Err(ApiError::with_status(
            400,
            format!(
                "`{name}` is not a valid name: it may not be empty, `.` or `..`, or hold a `/`"
            ),
        ))
    }

    pub(super) fn to_http(&self) -> http::Result<http::Request<Body>> {
        http::Request::builder()
            .method(self.method.clone())
            .uri(&self.uri)
            .header(header::CONTENT_TYPE, self.content_type)
            .header(header::ACCEPT, self.accept)
            .body(self.body.clone().into())
    }
}

/// Makes text one segment of a path, or one value of a query.
pub(super) fn escape(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
        .remove(b'-')
        .remove(b'.')
        .remove(b'_')
        .remove(b':');
    utf8_percent_encode(text, RESERVED)
}

/// The server reads an apply as YAML, which refuses or folds some characters that JSON leaves bare.
fn yaml_safe(json: Bytes) -> Bytes {
    let is_unsafe = |c: char| {
        matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
    };
    let text = String::from_utf8_lossy(&json);
    if !text.contains(is_unsafe) {
        return json;
    }
    let escape = |c: char| {
        if is_unsafe(c) {
            format!("\\u{:04x}", u32::from(c))
        } else {
            c.into()
        }
    };
    text.chars().map(escape).collect::<String>().into()
}

/// The text of each `Warning: 299 - "text"` header.
pub(super) fn warnings(headers: &http::HeaderMap) -> Vec<String> {
    let text = |value: &http::HeaderValue| {
        let value = String::from_utf8_lossy(value.as_bytes());
        let quoted = value.get(value.find('"')?..)?;
        serde_json::Deserializer::from_str(quoted)
            .into_iter()
            .next()?
            .ok()
    };
    headers
        .get_all(header::WARNING)
        .iter()
        .filter_map(text)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_reaches_its_own_object_or_nothing() {
        let roles = Resource::new("rbac.authorization.k8s.io", "v1", "Role", "roles", true);
        let request = |name| Request::get(roles.object_path("team", name)).query("a", "b/c");
        for name in ["", ".", "..", "web/status"] {
            assert!(request(name).check_path().is_err(), "{name}");
        }
        let odd = request("system:a b?c#d");
        assert!(odd.check_path().is_ok());
        assert!(odd.uri.ends_with("/roles/system:a%20b%3Fc%23d?a=b%2Fc"));
    }
}
