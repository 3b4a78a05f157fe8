//! The revisions of a release, in the Secrets in which Helm keeps them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use futures::future::join_all;
use serde_json::{Value, json};

use super::revision::{
    DEPLOYED, DETAILS_ANNOTATION, Details, OWNER_LABEL, Revision, SUPERSEDED, secret_name,
};
use crate::cluster::{ApiError, Cluster, Detail, Request, Resource};
use crate::error::{Error, Result};
use crate::manifest::ObjectId;

pub(super) static SECRETS: LazyLock<Resource> =
    LazyLock::new(|| Resource::new("", "v1", "Secret", "secrets", true));

/// The newest saves of `dev` that stay when the history is full. Older ones go before anything else.
const EDITS_KEPT: usize = 3;

#[derive(Clone, Default)]
pub struct History {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// The newest revision and all that are not superseded, oldest first.
    pub revisions: Vec<Arc<Revision>>,
    /// Why devloop cannot use the records itself. The revision then comes from `helm get`.
    pub unreadable: Option<String>,
}

/// What the metadata of a revision's Secret says.
#[derive(Clone, PartialEq)]
pub struct Entry {
    pub number: u64,
    pub status: String,
    is_edit: bool,
}

impl Entry {
    fn of(secret: &Value) -> Self {
        let metadata = &secret["metadata"];
        let label = |name: &str| metadata["labels"][name].as_str().unwrap_or_default();
        Self {
            number: label("version").parse().unwrap_or_default(),
            status: label("status").into(),
            is_edit: Details::of(metadata).is_edit,
        }
    }

    fn was_deployed(&self) -> bool {
        self.status == DEPLOYED || self.status == SUPERSEDED
    }
}

impl History {
    /// Reads the Secrets of any number of releases in one round trip.
    pub async fn read_all(cluster: &Cluster, ids: &[ObjectId]) -> HashMap<ObjectId, Result<Self>> {
        let mut by_namespace: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for id in ids {
            by_namespace
                .entry(&id.namespace)
                .or_default()
                .push(&id.name);
        }
        let read = async |(namespace, names): (&str, Vec<&str>)| {
            let secrets = list_secrets(cluster, namespace, &names).await;
            let mut histories = Vec::new();
            for name in names {
                let id = ObjectId::release(namespace, name);
                let history = match &secrets {
                    Ok(secrets) => Self::from_secrets(cluster, &id, secrets).await,
                    Err(error) => Err(error.clone()),
                };
                histories.push((id, history.map_err(cannot_read)));
            }
            histories
        };
        let histories = join_all(by_namespace.into_iter().map(read)).await;
        histories.into_iter().flatten().collect()
    }

    async fn from_secrets(
        cluster: &Cluster,
        id: &ObjectId,
        secrets: &[Value],
    ) -> Result<Self, ApiError> {
        let is_own = |secret: &&Value| secret["metadata"]["labels"]["name"] == *id.name;
        let numbered = |secret| (Entry::of(secret).number, secret);
        let own: BTreeMap<_, _> = secrets.iter().filter(is_own).map(numbered).collect();
        let mut history = Self::default();
        for (place, (number, secret)) in own.iter().enumerate() {
            history.entries.push(Entry::of(secret));
            let revision = if secret.get("data").is_some() {
                Revision::from_secret(secret)
            } else if place + 1 == own.len() {
                let name = secret_name(&id.name, *number);
                let whole = cluster.get(&SECRETS, &id.namespace, &name, Detail::Whole);
                whole.await?.as_ref().and_then(Revision::from_secret)
            } else {
                continue;
            };
            match revision.filter(|revision| revision.number() == *number) {
                Some(revision) => history.revisions.push(Arc::new(revision)),
                None => {
                    let reason = format!("devloop does not know the format of revision {number}");
                    history.unreadable = Some(reason);
                }
            }
        }
        Ok(history)
    }

    /// Whether nobody has added, removed or finished a revision since this was read.
    pub async fn is_current(&self, cluster: &Cluster, id: &ObjectId) -> bool {
        let labels = format!("owner=helm,name={}", id.name);
        let entry = |secret: Value| Entry::of(&secret);
        let listed = cluster.list(&SECRETS, &id.namespace, &labels, Detail::Metadata, entry);
        listed.await.is_ok_and(|mut entries| {
            entries.sort_by_key(|entry| entry.number);
            entries == self.entries
        })
    }

    pub fn latest(&self) -> Option<&Arc<Revision>> {
        self.revisions.last()
    }

    /// The revision that an upgrade starts from, or `None` if the next one is an install.
    ///
    /// A release that has only ever failed is installed again, so that its install hooks run.
    pub fn upgrade_base(&self) -> Option<&Arc<Revision>> {
        let latest = self.latest().filter(|latest| !latest.is_uninstalled())?;
        let deployed = self.revisions.iter().rfind(|it| it.is_deployed());
        let mut entries = self.entries.iter().rev();
        let last_success = entries.find(|it| it.was_deployed() || it.status == "uninstalled");
        let has_succeeded = last_success.is_some_and(Entry::was_deployed);
        (has_succeeded || self.unreadable.is_some()).then(|| deployed.unwrap_or(latest))
    }

    /// The revisions whose objects may be in the cluster: the last deployed one and all after it.
    pub fn in_effect(&self) -> &[Arc<Revision>] {
        let revisions = &self.revisions;
        let deployed = revisions.iter().rposition(|it| it.is_deployed());
        let uninstalled = revisions.iter().rposition(|it| it.is_uninstalled());
        &revisions[deployed
            .max(uninstalled.map(|place| place + 1))
            .unwrap_or(0)..]
    }

    pub fn next_number(&self) -> u64 {
        self.latest().map_or(0, |latest| latest.number()) + 1
    }

    /// The project that installed or adopted the release, or "".
    pub fn owner(&self) -> &str {
        self.latest().map_or("", |latest| latest.label(OWNER_LABEL))
    }

    /// Takes note of a revision that has just been written, supersedes those that it replaces, and
    /// drops the oldest beyond `limit`. A limit of 0 is none.
    pub async fn add(
        &mut self,
        cluster: &Cluster,
        id: &ObjectId,
        revision: Revision,
        limit: usize,
    ) -> Result<(), ApiError> {
        let mut replaced = Vec::new();
        if revision.is_deployed() {
            replaced.extend(self.revisions.extract_if(.., |it| it.is_deployed()));
            for entry in self.entries.iter_mut().filter(|it| it.status == DEPLOYED) {
                entry.status = SUPERSEDED.into();
            }
        }
        self.entries.push(Entry {
            number: revision.number(),
            status: revision.status().into(),
            is_edit: revision.details.is_edit,
        });
        self.revisions.push(Arc::new(revision));
        let dropped = beyond_limit(&self.entries, limit);
        self.entries.retain(|it| !dropped.contains(&it.number));
        self.revisions.retain(|it| !dropped.contains(&it.number()));
        replaced.retain(|it| !dropped.contains(&it.number()));
        let updates = replaced.into_iter().map(|revision| {
            let mut revision = Arc::unwrap_or_clone(revision);
            revision.set_status(SUPERSEDED, None);
            update(id, &revision, DEPLOYED)
        });
        let deletions = dropped.iter().map(|number| deletion(id, *number));
        send_all(cluster, updates.chain(deletions).collect()).await
    }

    /// Deletes every record. The newest goes last, so that after a kill the owner is still known.
    pub async fn purge(&self, cluster: &Cluster, id: &ObjectId) -> Result<(), ApiError> {
        let mut older: Vec<_> = (self.entries.iter())
            .map(|entry| deletion(id, entry.number))
            .collect();
        let newest = older.pop();
        send_all(cluster, older).await?;
        send_all(cluster, Vec::from_iter(newest)).await
    }

    /// Adds labels to the newest revision, unless it has left the status `deployed`.
    pub async fn add_labels(
        &mut self,
        cluster: &Cluster,
        id: &ObjectId,
        labels: BTreeMap<String, String>,
    ) -> Result<()> {
        let Some(latest) = self.revisions.last_mut() else {
            return Ok(());
        };
        let mut labelled = Revision::clone(latest);
        labelled.labels.extend(labels);
        replace_revision(cluster, id, &labelled, DEPLOYED).await?;
        *latest = Arc::new(labelled);
        Ok(())
    }

    /// Stores other details on the newest revision.
    pub async fn set_details(
        &mut self,
        cluster: &Cluster,
        id: &ObjectId,
        details: Details,
    ) -> Result<(), ApiError> {
        let is_stored = self.unreadable.is_none();
        let latest = self.revisions.last_mut();
        let Some(latest) = latest.filter(|latest| is_stored && latest.details != details) else {
            return Ok(());
        };
        let annotations = json!({DETAILS_ANNOTATION: details.to_annotation()});
        let patch = json!({"metadata": {"annotations": annotations}});
        let request = Request::merge_patch(path(id, latest.number()), &patch);
        cluster.send(&as_helm(request)).await?;
        Arc::make_mut(latest).details = details;
        Ok(())
    }
}

/// Stores another state of a revision, unless it has left the status `expected`.
pub async fn replace_revision(
    cluster: &Cluster,
    id: &ObjectId,
    revision: &Revision,
    expected: &str,
) -> Result<()> {
    match cluster.send(&update(id, revision, expected)).await {
        Ok(_) => Ok(()),
        Err(error) if error.is_not_found() => Ok(()),
        Err(error) if is_overtaken(&error) => {
            Err(Error::new("something else is changing it").hint("try again"))
        }
        Err(error) => Err(error.into()),
    }
}

/// Superseded revisions come without their data, which nothing needs.
async fn list_secrets(
    cluster: &Cluster,
    namespace: &str,
    names: &[&str],
) -> Result<Vec<Value>, ApiError> {
    let list = async |operator: &str, detail| {
        let names = names.join(",");
        let labels = format!("owner=helm,name in ({names}),status{operator}{SUPERSEDED}");
        let secrets = cluster.list(&SECRETS, namespace, &labels, detail, std::convert::identity);
        secrets.await
    };
    let (mut secrets, current) =
        tokio::try_join!(list("=", Detail::Metadata), list("!=", Detail::Whole))?;
    secrets.extend(current);
    Ok(secrets)
}

fn cannot_read(error: ApiError) -> Error {
    match error.is_outage() {
        true => error.into(),
        false => Error::from(error).about("cannot read its history"),
    }
}

/// The revisions to drop. The newest stays, and so do the deployed one and the last good one that
/// was no save of `dev`.
fn beyond_limit(entries: &[Entry], limit: usize) -> Vec<u64> {
    if limit == 0 || entries.len() <= limit {
        return Vec::new();
    }
    let protected = [
        entries.last(),
        entries.iter().rfind(|it| it.status == DEPLOYED),
        entries.iter().rfind(|it| it.was_deployed() && !it.is_edit),
    ];
    let edits: Vec<_> = entries.iter().filter(|it| it.is_edit).collect();
    let old_edits = &edits[..edits.len().saturating_sub(EDITS_KEPT)];
    let others = entries.iter().filter(|it| !old_edits.contains(it));
    (old_edits.iter().copied().chain(others))
        .filter(|entry| !protected.contains(&Some(entry)))
        .take(entries.len() - limit)
        .map(|entry| entry.number)
        .collect()
}

pub(super) fn path(id: &ObjectId, number: u64) -> String {
    SECRETS.object_path(&id.namespace, &secret_name(&id.name, number))
}

pub(super) fn as_helm(request: Request) -> Request {
    request.query("fieldManager", "helm").metadata_only()
}

/// Replaces the stored revision, but only while it has the status `expected`.
pub(super) fn update(id: &ObjectId, revision: &Revision, expected: &str) -> Request {
    let secret = revision.to_secret("modifiedAt");
    let metadata = &secret["metadata"];
    let steps = json!([
        {"op": "test", "path": "/metadata/labels/status", "value": expected},
        {"op": "add", "path": "/metadata/labels", "value": metadata["labels"]},
        {"op": "add", "path": "/metadata/annotations", "value": metadata["annotations"]},
        {"op": "add", "path": "/data", "value": secret["data"]},
    ]);
    as_helm(Request::json_patch(path(id, revision.number()), &steps))
}

/// Whether an [`update`] found the revision gone, or with another status.
pub(super) fn is_overtaken(error: &ApiError) -> bool {
    error.is_not_found() || (error.is_invalid() && error.causes.is_empty())
}

fn deletion(id: &ObjectId, number: u64) -> Request {
    Request::delete(path(id, number), &json!({})).metadata_only()
}

async fn send_all(cluster: &Cluster, requests: Vec<Request>) -> Result<(), ApiError> {
    let replies = join_all(requests.iter().map(|request| cluster.send(request))).await;
    let mut errors = replies.into_iter().filter_map(Result::err);
    errors
        .find(|error| !is_overtaken(error))
        .map_or(Ok(()), Err)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A letter for each revision: superseded, deployed or failed. A small one is a save of `dev`.
    fn entries(letters: &str) -> Vec<Entry> {
        let entry = |(number, letter): (u64, char)| Entry {
            number,
            status: match letter.to_ascii_lowercase() {
                's' => SUPERSEDED.into(),
                'd' => DEPLOYED.into(),
                _ => "failed".into(),
            },
            is_edit: letter.is_lowercase(),
        };
        (1..).zip(letters.chars()).map(entry).collect()
    }

    #[test]
    fn a_full_history_keeps_the_last_good_revision() {
        let cases: [(&str, usize, &[u64]); 7] = [
            ("SSD", 3, &[]),
            ("SSSSD", 0, &[]),
            ("SSSSD", 3, &[1, 2]),
            ("DFFF", 3, &[2]),
            ("SSsssd", 5, &[3]),
            ("SSssd", 3, &[1, 3]),
            ("Sdff", 1, &[3]),
        ];
        for (letters, limit, dropped) in cases {
            assert_eq!(beyond_limit(&entries(letters), limit), dropped, "{letters}");
        }
    }
}
