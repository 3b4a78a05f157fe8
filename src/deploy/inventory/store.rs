//! Reads and writes the inventory's ConfigMaps.

use futures::future::join_all;
use serde_json::{Value, json};

use super::{Record, Selection};
use crate::cluster::{ApiError, Detail, Request, Resource};
use crate::deploy::DeployTarget;
use crate::deploy::digest::short_hash;
use crate::deploy::live::Live;
use crate::deploy::marks::{INVENTORY_LABEL, PROJECT_LABEL};
use crate::error::{Error, Result};
use crate::manifest::ObjectId;

/// Each conflict means that another writer got through, so only a stampede reaches this.
const MOST_CONFLICTS: usize = 20;

/// Every deployment of the project that the user can see.
pub struct Inventory {
    store: Store,
    slots: Vec<Slot>,
}

struct Store {
    target: DeployTarget,
    /// Where a record goes if its own namespace will not have it.
    fallbacks: Vec<String>,
}

struct Slot {
    record: Record,
    /// None until it is written.
    place: Option<Place>,
}

struct Place {
    namespace: String,
    name: String,
    resource_version: String,
}

fn config_maps() -> Resource {
    Resource::new("", "v1", "ConfigMap", "configmaps", true)
}

impl Inventory {
    /// Looks in every namespace, or in `namespaces` if the user may not.
    pub async fn read(target: &DeployTarget, namespaces: Vec<String>) -> Result<Self> {
        let DeployTarget {
            cluster, project, ..
        } = target;
        let (resource, labels) = (
            config_maps(),
            format!("{INVENTORY_LABEL}=true,{PROJECT_LABEL}={project}"),
        );
        let list = async |namespace: &str| {
            cluster
                .list(&resource, namespace, &labels, Detail::Whole, |found| {
                    Slot::of(&found)
                })
                .await
        };
        let mut lists = vec![list("").await];
        if lists
            .iter()
            .any(|list| list.as_ref().is_err_and(ApiError::is_forbidden))
        {
            lists = join_all(namespaces.iter().map(|namespace| list(namespace))).await;
        }
        if lists.iter().any(Result::is_ok) {
            lists.retain(|list| !list.as_ref().is_err_and(ApiError::is_forbidden));
        }
        let mut slots = Vec::new();
        for list in lists {
            for slot in list.map_err(|refusal| failure("read", refusal))? {
                slots.push(slot?);
            }
        }
        let store = Store {
            target: target.clone(),
            fallbacks: namespaces,
        };
        Ok(Self { store, slots })
    }

    pub fn records(&self) -> impl Iterator<Item = &Record> + Clone {
        self.slots.iter().map(|slot| &slot.record)
    }

    /// Each stored record, with the namespace that holds it.
    pub fn homes(&self) -> impl Iterator<Item = (&Record, &str)> {
        self.slots
            .iter()
            .filter_map(|slot| Some((&slot.record, slot.place.as_ref()?.namespace.as_str())))
    }

    pub fn stored(&self, selection: &Selection) -> Option<&Record> {
        self.homes()
            .map(|(record, _)| record)
            .find(|record| record.selection == *selection)
    }

    /// Whether the object is just as it was after a recorded apply.
    pub fn proves(&self, id: &ObjectId, live: &Live) -> bool {
        self.records()
            .filter_map(|record| record.objects.get(id))
            .any(|entry| live.proof.as_ref() == Some(&entry.proof))
    }

    pub async fn read_again(&mut self) -> Result<()> {
        *self = Self::read(&self.store.target, self.store.fallbacks.clone()).await?;
        Ok(())
    }

    /// Makes sure that the selection has a record for [`Self::update`] to fill.
    pub fn open(&mut self, selection: &Selection) {
        if !self.records().any(|record| record.selection == *selection) {
            self.slots.push(Slot {
                record: Record {
                    selection: selection.clone(),
                    ..Record::default()
                },
                place: None,
            });
        }
    }

    /// Notes that a namespace was made anew, and so holds no record any more.
    pub fn forget_home(&mut self, namespace: &str) {
        for slot in &mut self.slots {
            slot.place.take_if(|place| place.namespace == namespace);
        }
    }

    /// Stores `change`'s edits to each record, and removes those that end up empty. `change` runs
    /// again on the newer record if someone else wrote it meanwhile.
    pub async fn update(&mut self, change: impl Fn(&mut Record)) -> Result<()> {
        let updates = self
            .slots
            .iter_mut()
            .map(|slot| self.store.update(slot, &change));
        join_all(updates).await.into_iter().collect()
    }
}

impl Slot {
    fn of(config_map: &Value) -> Result<Self> {
        let place = Place::of(config_map);
        let record = Record::decode(config_map).map_err(|error| {
            error.about(format!(
                "cannot read the inventory in ConfigMap/{} in {}",
                place.name, place.namespace
            ))
        })?;
        Ok(Self {
            record,
            place: Some(place),
        })
    }
}

impl Place {
    fn of(config_map: &Value) -> Self {
        let text = |field: &str| {
            config_map["metadata"][field]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        Self {
            namespace: text("namespace"),
            name: text("name"),
            resource_version: text("resourceVersion"),
        }
    }
}

impl Store {
    async fn update(&self, slot: &mut Slot, change: &impl Fn(&mut Record)) -> Result<()> {
        for _ in 0..MOST_CONFLICTS {
            let mut record = slot.record.clone();
            change(&mut record);
            if record == slot.record && slot.place.is_some() {
                return Ok(());
            }
            let (namespace, name) = match self.write(&record, slot.place.as_ref()).await? {
                Written::Done(place) => {
                    *slot = Slot { record, place };
                    return Ok(());
                }
                Written::Overtaken { namespace, name } => (namespace, name),
            };
            let newer = self
                .target
                .cluster
                .get(&config_maps(), &namespace, &name, Detail::Whole)
                .await;
            *slot = match newer.map_err(|refusal| failure("read", refusal))? {
                Some(config_map) => Slot::of(&config_map)?,
                None => Slot {
                    record: Record {
                        selection: record.selection,
                        ..Record::default()
                    },
                    place: None,
                },
            };
        }
        Err(
            Error::new("cannot write the inventory: others keep changing it")
                .hint("wait for the other deploys of this project to end"),
        )
    }

    async fn write(&self, record: &Record, place: Option<&Place>) -> Result<Written> {
        let Some(Place {
            namespace,
            name,
            resource_version,
        }) = place
        else {
            return if record.objects.is_empty() {
                Ok(Written::Done(None))
            } else {
                self.create(record).await
            };
        };
        let path = config_maps().object_path(namespace, name);
        let request = if record.objects.is_empty() {
            Request::delete(
                path,
                &json!({"preconditions": {"resourceVersion": resource_version}}),
            )
        } else {
            let mut body = self.config_map(record, name)?;
            body["metadata"]["resourceVersion"] = json!(resource_version);
            Request::put(path, &body).metadata_only()
        };
        match self.target.send_to_the_end(request).await {
            Ok(reply) => Ok(Written::Done(
                (!record.objects.is_empty()).then(|| Place::of(&reply.body)),
            )),
            Err(refusal) if refusal.is_conflict() || refusal.is_not_found() => {
                Ok(Written::Overtaken {
                    namespace: namespace.clone(),
                    name: name.clone(),
                })
            }
            Err(refusal) => Err(failure("write", refusal)),
        }
    }

    async fn create(&self, record: &Record) -> Result<Written> {
        let Selection {
            module,
            profiles,
            namespace: own,
        } = &record.selection;
        let name = format!(
            "devloop-{}-{}",
            self.target.project,
            &short_hash(&[module, &profiles.join(","), own])[..8]
        );
        let body = self.config_map(record, &name)?;
        let mut first_refusal = None;
        for namespace in
            std::iter::once(own).chain(self.fallbacks.iter().filter(|other| *other != own))
        {
            match self
                .target
                .send_to_the_end(
                    Request::post(config_maps().path(namespace), &body).metadata_only(),
                )
                .await
            {
                Ok(reply) => return Ok(Written::Done(Some(Place::of(&reply.body)))),
                Err(refusal) if refusal.is_conflict() => {
                    return Ok(Written::Overtaken {
                        namespace: namespace.clone(),
                        name,
                    });
                }
                Err(refusal) if refusal.is_forbidden() || refusal.is_not_found() => {
                    first_refusal.get_or_insert(refusal);
                }
                Err(refusal) => return Err(failure("write", refusal)),
            }
        }
        Err(failure("write", first_refusal.unwrap_or_default()))
    }

    fn config_map(&self, record: &Record, name: &str) -> Result<Value> {
        let mut body = record.encode()?;
        body["apiVersion"] = json!("v1");
        body["kind"] = json!("ConfigMap");
        body["metadata"] = json!({"name": name, "labels": {INVENTORY_LABEL: "true", PROJECT_LABEL: self.target.project.as_str()}});
        Ok(body)
    }
}

enum Written {
    Done(Option<Place>),
    Overtaken { namespace: String, name: String },
}

fn failure(verb: &str, refusal: ApiError) -> Error {
    let hint = match refusal.code {
        _ if refusal.is_outage() => return refusal.into(),
        403 => {
            "devloop records what it creates in a ConfigMap; pass -n with a namespace where you may list and edit ConfigMaps"
        }
        404 => "create the namespace, declare it in the manifests, or choose another with -n",
        413 | 422 => "split the project into modules: each has an inventory of its own",
        _ => "try again",
    };
    Error::from(refusal)
        .about(format!("cannot {verb} the inventory"))
        .hint(hint)
}
