//! Reads and writes the inventory's ConfigMaps.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::{Value, json};

use super::format::{decode, encode};
use crate::cluster::{ApiError, Detail, Reason, Request, Resource};
use crate::deploy::DeployTarget;
use crate::deploy::digest::{digest, short_hash};
use crate::deploy::marks::{INVENTORY_LABEL, ORIGIN_LABEL, PROJECT_LABEL};
use crate::error::{Error, Result};
use crate::manifest::ObjectId;
use crate::plan::ownership::{Record, Scope};

#[derive(Clone)]
pub struct Store {
    pub target: DeployTarget,
    /// Where to look if the user may not look everywhere, and where a record may go.
    pub namespaces: Arc<[String]>,
}

/// The project's records as they were last read or written.
#[derive(Clone, Default)]
pub struct Stored {
    pub records: Arc<[Record]>,
    pub damaged: Vec<(ObjectId, Error)>,
    /// The user may not look in every namespace.
    pub is_partial: bool,
}

pub enum Written {
    /// None if the record was empty, and is gone.
    Done(Option<Box<Record>>),
    Overtaken,
    WebhookDown(Error),
}

fn config_maps() -> Resource {
    Resource::new("", "v1", "ConfigMap", "configmaps", true)
}

impl Stored {
    /// Whether writing the record would change nothing.
    pub fn has(&self, record: &Record) -> bool {
        match record.resource_version.is_empty() {
            true => record.modules.is_empty(),
            false => self.records.contains(record),
        }
    }

    pub fn replace(&mut self, id: &ObjectId, record: Option<Record>) {
        let others = self.records.iter().filter(|other| other.id() != *id);
        self.records = others.cloned().chain(record).collect();
    }

    fn has_name(&self, name: &str) -> bool {
        self.records.iter().any(|record| record.name == name)
            || self.damaged.iter().any(|(id, _)| id.name == name)
    }
}

impl Store {
    pub fn new(target: &DeployTarget, namespaces: Vec<String>) -> Self {
        Self {
            target: target.clone(),
            namespaces: namespaces.into(),
        }
    }

    pub async fn list_own(&self, labels: &str) -> Result<Stored> {
        let (found, is_partial) = self.list(labels, |config_map| read(&config_map)).await?;
        let (mut records, mut damaged) = (Vec::new(), Vec::new());
        for record in found {
            match record {
                Ok(record) => records.push(record),
                Err(fault) => damaged.push(fault),
            }
        }
        Ok(Stored {
            records: records.into(),
            damaged,
            is_partial,
        })
    }

    /// The records that are wanted, each with its project's id. No other is kept in memory.
    pub async fn list_others(
        &self,
        labels: &str,
        is_wanted: impl Fn(&Record) -> bool,
    ) -> Result<Vec<(String, Record)>> {
        let wanted = |config_map: Value| {
            let project = config_map["metadata"]["labels"][PROJECT_LABEL].as_str()?;
            let record = read(&config_map).ok().filter(&is_wanted)?;
            Some((project.to_owned(), record))
        };
        let (found, _) = self.list(labels, wanted).await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Also says whether only some namespaces could be searched.
    async fn list<T>(&self, labels: &str, keep: impl Fn(Value) -> T) -> Result<(Vec<T>, bool)> {
        let (resource, labels) = (config_maps(), format!("{INVENTORY_LABEL},{labels}"));
        let cluster = &self.target.cluster;
        let list = |namespace| cluster.list(&resource, namespace, &labels, Detail::Whole, &keep);
        match list("").await {
            Err(api_error) if api_error.is_forbidden() => {}
            other => {
                return Ok((
                    other.map_err(|api_error| failure("read", api_error))?,
                    false,
                ));
            }
        }
        let mut lists = join_all(self.namespaces.iter().map(|namespace| list(namespace))).await;
        if lists.iter().any(Result::is_ok) {
            lists.retain(|list| !list.as_ref().is_err_and(ApiError::is_forbidden));
        }
        let lists: Result<Vec<_>, _> = lists.into_iter().collect();
        let lists = lists.map_err(|api_error| failure("read", api_error))?;
        Ok((lists.into_iter().flatten().collect(), true))
    }

    pub async fn write(
        &self,
        mut record: Record,
        scope: &Scope,
        stored: &Stored,
    ) -> Result<Written> {
        let is_new = record.resource_version.is_empty();
        let path = config_maps().object_path(&record.namespace, &record.name);
        let sent = if record.modules.is_empty() {
            let options = json!({"preconditions": {"resourceVersion": record.resource_version}});
            self.send(Request::delete(path, &options)).await
        } else if is_new {
            if record.name.is_empty() {
                let mut names = (0..).map(|attempt| self.name(scope, attempt));
                record.name = names
                    .find(|name| !stored.has_name(name))
                    .unwrap_or_default();
            }
            self.create(&self.config_map(&record)?, scope.main_namespace())
                .await
        } else {
            let mut body = self.config_map(&record)?;
            body["metadata"]["resourceVersion"] = json!(record.resource_version);
            self.send(Request::put(path, &body).metadata_only()).await
        };
        match sent {
            Ok(_) if record.modules.is_empty() => Ok(Written::Done(None)),
            Ok(reply) => Ok(Written::Done(Some(Box::new(placed(record, &reply))))),
            Err(api_error) if api_error.is_conflict() || (api_error.is_not_found() && !is_new) => {
                Ok(Written::Overtaken)
            }
            Err(api_error) if api_error.reason() == Reason::WebhookUnreachable => {
                Ok(Written::WebhookDown(
                    Error::new("cannot write the inventory while a webhook on ConfigMaps is down")
                        .hint("deploy again when it is up, so that the new objects are recorded"),
                ))
            }
            Err(api_error) => Err(failure("write", api_error)),
        }
    }

    async fn create(&self, body: &Value, preferred: &str) -> Result<Value, ApiError> {
        let others = self
            .namespaces
            .iter()
            .map(String::as_str)
            .filter(|other| *other != preferred);
        let mut first_refusal = None;
        for namespace in std::iter::once(preferred).chain(others) {
            let request = Request::post(config_maps().path(namespace), body);
            match self.send(request.metadata_only()).await {
                Err(api_error) if api_error.is_forbidden() || api_error.is_not_found() => {
                    first_refusal.get_or_insert(api_error);
                }
                other => return other,
            }
        }
        Err(first_refusal.unwrap_or_default())
    }

    async fn send(&self, request: Request) -> Result<Value, ApiError> {
        Ok(self.target.send_to_the_end(request).await?.body)
    }

    /// The names that the deployment's records got when they were created, in either format.
    pub fn likely_names(&self, scope: &Scope) -> Vec<String> {
        let of_format_1 = scope.default_namespaces.iter().map(|(module, namespace)| {
            let profiles = Vec::from_iter(scope.modules.get(module).into_iter().flatten().cloned());
            self.named(&short_hash(&[module, &profiles.join(","), namespace]))
        });
        of_format_1.chain([self.name(scope, 0)]).collect()
    }

    /// Two first deploys at once pick the same name, so that only one creates the record.
    fn name(&self, scope: &Scope, attempt: usize) -> String {
        let key = &scope.key;
        let values = Vec::from_iter(key.templates.values().map(|template| &template.value));
        let parts = json!([
            key.namespace,
            scope.profiles(),
            key.config,
            key.folder,
            values,
            attempt
        ]);
        self.named(&digest(&parts))
    }

    fn named(&self, hash: &str) -> String {
        format!("devloop-{}-{}", self.target.project, &hash[..8])
    }

    fn config_map(&self, record: &Record) -> Result<Value> {
        let project = &self.target.project;
        // A devloop that knows only format 1 lists those labelled `true` in all namespaces, and stops
        // at a later format. Another value lets a teammate who has not upgraded go on working.
        let format = if record.is_format_1 { "true" } else { "2" };
        let mut labels = json!({INVENTORY_LABEL: format, PROJECT_LABEL: project.as_str()});
        if let Some(origin) = project.origin() {
            labels[ORIGIN_LABEL] = json!(origin);
        }
        let mut body = encode(record)?;
        body["apiVersion"] = json!("v1");
        body["kind"] = json!("ConfigMap");
        body["metadata"] = json!({"name": record.name, "labels": labels});
        Ok(body)
    }
}

fn read(config_map: &Value) -> Result<Record, (ObjectId, Error)> {
    decode(config_map)
        .map(|record| placed(record, config_map))
        .map_err(|error| {
            let id = placed(Record::default(), config_map).id();
            let error = error.about(format!("cannot read the inventory in {id:#}"));
            (id, error)
        })
}

fn placed(record: Record, config_map: &Value) -> Record {
    let text = |field: &str| {
        config_map["metadata"][field]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    };
    Record {
        namespace: text("namespace"),
        name: text("name"),
        resource_version: text("resourceVersion"),
        ..record
    }
}

fn failure(verb: &str, api_error: ApiError) -> Error {
    let hint = match api_error.code {
        _ if api_error.is_outage() => return api_error.into(),
        403 => {
            "devloop records what it creates in a ConfigMap; pass -n with a namespace where you may list and edit ConfigMaps"
        }
        404 => "create the namespace, declare it in the manifests, or choose another with -n",
        413 | 422 => "split the project into several, each with a config file of its own",
        _ => "try again",
    };
    Error::from(api_error)
        .about(format!("cannot {verb} the inventory"))
        .hint(hint)
}
