//! Turns the API server's wording into values. No other module matches on its messages.
//!
//! The server gives many refusals the same status and no reason code, so only its words tell
//! them apart.

use super::ApiError;

/// Why the API server refused a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// The object exceeds a size limit of the server or of etcd.
    TooLarge,
    /// An admission webhook did not answer.
    WebhookUnreachable,
    /// Server-side apply: the object has a field that its schema lacks.
    UnknownField,
    /// Server-side apply: a list has two entries with the same key.
    DuplicateEntries,
    /// Server-side apply: a number or boolean stands where the schema wants a string.
    ExpectedString,
    /// Server-side apply: the object does not fit its schema in another way.
    SchemaMismatch,
    /// The live object's `managedFields` name an API version that is no longer served.
    OutdatedManagedFields,
    /// A new object names a resource version. See [`ApiError::is_about_resource_version`].
    ResourceVersionOnCreate,
    NamespaceMissing,
    /// Nothing can be created in a namespace that is being deleted.
    NamespaceTerminating,
    /// The Namespace that was to be deleted is being deleted already.
    AlreadyTerminating,
    /// RBAC does not let the user do this.
    AccessDenied,
    /// Another Service holds the node port or cluster IP.
    AlreadyAllocated,
    QuotaExceeded,
    /// The object, or one that it needs, does not exist. See [`ApiError::missing_name`].
    Missing,
    Other,
}

impl ApiError {
    pub fn reason(&self) -> Reason {
        let says = |words: &str| self.message.contains(words);
        match self.code {
            0 => Reason::Other,
            413 => Reason::TooLarge,
            _ if says("failed calling webhook") => Reason::WebhookUnreachable,
            _ if says("field not declared in schema") => Reason::UnknownField,
            _ if says("duplicate entries") => Reason::DuplicateEntries,
            _ if says("expected string") => Reason::ExpectedString,
            _ if says("invalid group/version") => Reason::OutdatedManagedFields,
            _ if says("failed to create typed")
                || says("failed to create manager")
                || says("failed to convert new object") =>
            {
                Reason::SchemaMismatch
            }
            _ if says("too large") || says("larger than max") || says("1048576 bytes") => {
                Reason::TooLarge
            }
            _ if says("resourceVersion should not be set")
                || (self.is_about_resource_version() && says("must not be set")) =>
            {
                Reason::ResourceVersionOnCreate
            }
            _ if says("already allocated") => Reason::AlreadyAllocated,
            _ if self
                .causes
                .iter()
                .any(|cause| cause.reason == "NamespaceTerminating") =>
            {
                Reason::NamespaceTerminating
            }
            403 if says("being terminated") => Reason::NamespaceTerminating,
            403 if says("exceeded quota") => Reason::QuotaExceeded,
            403 if says("User \"") && says("\" cannot ") => Reason::AccessDenied,
            404 if says("namespaces \"") => Reason::NamespaceMissing,
            403 | 404 if says("not found") || says("was found") => Reason::Missing,
            409 if says("ensuring all content is removed") => Reason::AlreadyTerminating,
            _ => Reason::Other,
        }
    }

    /// The name of the object that does not exist, such as a pod's ServiceAccount or PriorityClass.
    pub fn missing_name(&self) -> Option<&str> {
        if !matches!(self.reason(), Reason::Missing | Reason::NamespaceMissing) {
            return None;
        }
        match self.message.split_once("\" not found") {
            Some((before, _)) => before.rsplit('"').next(),
            None => self.message.split_once(" was found")?.0.rsplit(' ').next(),
        }
    }

    /// Whether the refusal is that of a new namespace whose `default` ServiceAccount is yet to come.
    pub fn lacks_default_service_account(&self) -> bool {
        self.is_forbidden()
            && self
                .message
                .contains("serviceaccount \"default\" not found")
    }

    /// Whether server-side apply refused a field of this name as one that the schema lacks.
    pub fn names_unknown_field(&self, name: &str) -> bool {
        self.message
            .contains(&format!(".{name}: field not declared"))
    }

    /// Aggregated APIs word this refusal in their own ways, so any mention counts.
    pub fn is_about_resource_version(&self) -> bool {
        self.message.contains("resourceVersion") || self.message.contains("ResourceVersion")
    }

    /// The message without the opening that only repeats the object's kind and `name`.
    pub fn message_about(&self, name: &str) -> &str {
        let after = |marker: &str| self.message.split_once(marker).map(|(_, rest)| rest);
        after("failed to create typed patch object")
            .and_then(|rest| Some(rest.split_once("): ")?.1))
            .or_else(|| after(&format!("\"{name}\" is invalid: ")))
            .unwrap_or(&self.message)
    }

    /// Where the words of an admission webhook or policy begin in the message, if one denied the request.
    pub(super) fn start_of_denial(&self) -> Option<usize> {
        start_of_denial(&self.message)
    }

    /// Whether this is a 500 that is about the object sent, and so would come again.
    pub fn blames_the_object(&self) -> bool {
        self.code == 500 && self.reason() != Reason::Other
    }
}

/// Whether a message passes on the denial of an admission webhook or policy, as a controller's may.
pub fn is_policy_denial(message: &str) -> bool {
    start_of_denial(message).is_some()
}

fn start_of_denial(message: &str) -> Option<usize> {
    let end_of = |words: &str| Some(message.find(words)? + words.len());
    end_of(" denied the request: ").or_else(|| end_of(" denied request: "))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::{Code, Error};

    #[test]
    fn each_wording_has_its_reason_its_missing_name_and_its_code() {
        use Code::{Forbidden, Rejected, Unauthorized, Unreachable};
        #[rustfmt::skip]
        let cases = [
            (0, "connection refused", Reason::Other, None, Unreachable),
            (401, "Unauthorized", Reason::Other, None, Unauthorized),
            (403, r#"secrets "a" is forbidden: User "dev" cannot get resource "secrets""#, Reason::AccessDenied, None, Forbidden),
            (403, r#"admission webhook "w" denied the request: pods cannot run as root"#, Reason::Other, None, Rejected),
            (403, r#"pods "a" is forbidden: exceeded quota: small"#, Reason::QuotaExceeded, None, Rejected),
            (403, r#"pods "a" is forbidden: error looking up service account n/web: serviceaccount "web" not found"#, Reason::Missing, Some("web"), Rejected),
            (403, r#"pods "a" is forbidden: no PriorityClass with name high was found"#, Reason::Missing, Some("high"), Rejected),
            (404, r#"namespaces "shop" not found"#, Reason::NamespaceMissing, Some("shop"), Rejected),
            (500, "failed to create typed patch object (n/a; /v1, Kind=Pod): .x: field not declared in schema", Reason::UnknownField, None, Rejected),
            (500, "failed to create typed patch object (n/a; /v1, Kind=Pod): .spec: expected map", Reason::SchemaMismatch, None, Rejected),
            (500, "etcdserver: leader changed", Reason::Other, None, Code::Failed),
        ];
        for (code, message, reason, missing, error_code) in cases {
            let api_error = ApiError::with_status(code, message);
            assert_eq!(
                (api_error.reason(), api_error.missing_name()),
                (reason, missing),
                "{message}"
            );
            assert_eq!(Error::from(api_error).code(), error_code, "{message}");
        }
    }

    #[test]
    fn the_opening_that_repeats_the_object_is_left_out() {
        #[rustfmt::skip]
        let cases = [
            (r#"Service "web" is invalid: spec.ports: Required value"#, "spec.ports: Required value"),
            ("failed to create typed patch object (n/web; /v1, Kind=Service): .x: bad", ".x: bad"),
            (r#"Service "api" is invalid: no"#, r#"Service "api" is invalid: no"#),
        ];
        for (message, expected) in cases {
            assert_eq!(
                ApiError::with_status(422, message).message_about("web"),
                expected
            );
        }
    }
}
