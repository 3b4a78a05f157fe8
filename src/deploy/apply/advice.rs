//! Puts the server's refusal of an object into words, with a next step.

use crate::cluster::{ApiError, Cluster, Reason};
use crate::error::Error;
use crate::event::Outcome;
use crate::manifest::{Object, Secrets};

pub enum Failure {
    Refused(ApiError),
    /// The object is still being deleted after [`super::ApplyOptions::deletion_wait`].
    Terminating(Error),
    Other(Error),
}

impl From<ApiError> for Failure {
    fn from(api_error: ApiError) -> Self {
        Self::Refused(api_error)
    }
}

impl Failure {
    pub fn api_error(&self) -> Option<&ApiError> {
        match self {
            Self::Refused(api_error) => Some(api_error),
            Self::Terminating(_) | Self::Other(_) => None,
        }
    }

    pub fn into_error(self, object: &Object) -> Error {
        match self {
            Self::Terminating(error) | Self::Other(error) => error,
            Self::Refused(api_error) if api_error.is_outage() => api_error.into(),
            Self::Refused(api_error) => {
                let error = object.error(reason(&api_error, object));
                next_step(&api_error, object)
                    .into_iter()
                    .fold(error, Error::hint)
            }
        }
    }

    /// The same, with advice that replaces the general one.
    pub fn into_error_with(self, object: &Object, hint: &str) -> Error {
        match self {
            Self::Refused(api_error) if !api_error.is_outage() => {
                object.error(reason(&api_error, object)).hint(hint)
            }
            other => other.into_error(object),
        }
    }
}

/// The server's message, without the part that only repeats the object's name.
fn reason(api_error: &ApiError, object: &Object) -> String {
    let reason = api_error.message_about(&object.id.name);
    let reason = &*without_secrets(reason, object);
    // For an immutable field the server prints the whole of its value.
    let reason = match reason
        .char_indices()
        .nth(500)
        .zip(reason.char_indices().nth_back(150))
    {
        Some(((head, _), (tail, _))) if head < tail => {
            format!("{} ... {}", &reason[..head], &reason[tail..])
        }
        _ => reason.to_owned(),
    };
    if api_error.reason() == Reason::TooLarge {
        format!("it is too large: {reason}")
    } else {
        reason
    }
}

fn next_step(api_error: &ApiError, object: &Object) -> Option<String> {
    let namespace = &object.id.namespace;
    Some(match (api_error.reason(), api_error.code) {
        (Reason::TooLarge, _) => "an object holds about 1 MiB; split it, or put the data in an image or a volume".into(),
        (Reason::WebhookUnreachable, _) => "that admission webhook does not answer; check that its pods are ready".into(),
        (Reason::UnknownField, _) => {
            "correct the field's name, or set `deploy.kubectl.flags.disableValidation` to let the server drop it".into()
        }
        (Reason::ExpectedString, _) => "put the value in quotes".into(),
        (Reason::NamespaceTerminating, _) => {
            format!("wait until namespace {namespace} is gone, then create it again")
        }
        (Reason::NamespaceMissing, _) => format!("declare namespace {namespace} in the manifests, create it, or choose another with -n"),
        (Reason::AccessDenied, _) => "ask for that right, or choose another namespace or context".into(),
        (_, 400 | 403 | 422) => "correct the manifest, and deploy again".into(),
        _ if api_error.blames_the_object() => "correct the manifest, and deploy again".into(),
        (_, 429 | 500..) => "the cluster is busy or failing; try again".into(),
        _ => return None,
    })
}

/// A warning that the server sent with a write that it accepted.
pub(super) fn warning(text: &str, object: &Object, outcome: Outcome) -> Error {
    // Admission also saw the values that the write has replaced, and those can no longer be read.
    if object.id.is("", "Secret") && outcome == Outcome::Changed {
        let hidden =
            "the server sent a warning, which is hidden as it may quote the earlier values";
        return object
            .error(hidden)
            .hint("to see it, send the Secret with `kubectl apply --dry-run=server`");
    }
    object.error(without_secrets(text, object))
}

/// A webhook or a validation error may quote what it was sent.
fn without_secrets(message: &str, object: &Object) -> String {
    if !object.id.is("", "Secret") {
        return message.to_owned();
    }
    let mut secrets = Secrets::default();
    secrets.add_object(&object.body);
    secrets.hide(message)
}

/// Says why the cluster has no such kind.
pub async fn unknown_kind(cluster: &Cluster, object: &Object) -> Error {
    let (id, api_version) = (
        &object.id,
        object.body["apiVersion"].as_str().unwrap_or_default(),
    );
    let served = match cluster.served(&id.group, &object.version).await {
        Ok(served) => served,
        Err(api_error) if api_error.is_outage() => return api_error.into(),
        Err(api_error) => {
            let down = object.error(format!(
                "the API {api_version} does not answer: {}",
                api_error.message
            ));
            return down.hint("check its backend with `kubectl get apiservices`");
        }
    };
    let error = object.error(format!(
        "the cluster has no kind {} in {api_version}",
        id.kind
    ));
    let everything = cluster.all_resources().await.unwrap_or_default();
    let is_successor = |group: &str| {
        group == id.group
            || (id.is_built_in() && crate::manifest::ObjectId::new(group, "", "", "").is_built_in())
    };
    match everything
        .iter()
        .find(|other| other.kind == id.kind && is_successor(&other.group))
    {
        Some(other) => {
            let version = format!("{}/{}", other.group, other.version);
            error.hint(format!(
                "use apiVersion {}",
                version.trim_start_matches('/')
            ))
        }
        None => error
            .suggest(&id.kind, served.iter().map(|resource| &resource.kind))
            .hint("add its CustomResourceDefinition to the manifests, or install what provides it"),
    }
}
