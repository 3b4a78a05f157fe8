//! The project that these tests disturb, and the state that it must end in.

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};

use crate::support::{Cluster, Project, Running};

pub const RUN: &str = "run --status-check=false";
pub const IDLE: &str = "Watching for changes";

/// `existing` is declared but was there first, and `bystander` is not declared. Both must stay.
const OTHERS: [&str; 2] = ["ConfigMap/bystander", "ConfigMap/existing"];
const CORE: [&str; 2] = ["ConfigMap/settings", "ServiceAccount/web"];
const EXTRA: [&str; 2] = ["ConfigMap/extra", "Secret/extra"];

pub struct Shop(Project);

impl Shop {
    pub fn new() -> Self {
        Self::on(&Cluster::shared())
    }

    pub fn on(cluster: &Cluster) -> Self {
        let shop = Self(Project::on(cluster));
        shop.write(
            "others.yaml",
            [config_map("bystander", "0"), config_map("existing", "0")].concat(),
        );
        shop.kubectl("create -f others.yaml").succeeds();
        shop.write(
            "skaffold.yaml",
            "
            apiVersion: skaffold/v4beta11
            kind: Config
            metadata: {name: @ID@}
            manifests: {rawYaml: [k8s/*.yaml]}
            ",
        );
        shop.write(
            "k8s/core.yaml",
            [object("ServiceAccount", "web"), config_map("existing", "1")].concat(),
        );
        shop.set("1");
        shop.add_extra();
        shop
    }

    /// Changes the value in `ConfigMap/settings`.
    pub fn set(&self, value: &str) {
        self.write("k8s/settings.yaml", config_map("settings", value));
    }

    pub fn add_extra(&self) {
        self.write(
            "k8s/extra.yaml",
            [config_map("extra", "1"), object("Secret", "extra")].concat(),
        );
    }

    /// Takes two objects out of the manifests, so that the next deploy prunes them.
    pub fn drop_extra(&self) {
        self.remove("k8s/extra.yaml");
    }

    /// Returns once it has deployed.
    #[track_caller]
    pub fn dev(&self) -> Running {
        let mut dev = self.start("dev --status-check=false");
        dev.wait_for(IDLE);
        dev
    }

    /// Saves an edit, and expects `dev` to deploy it.
    #[track_caller]
    pub fn expect_edit_deployed(&self, dev: &mut Running, value: &str) {
        self.set(value);
        dev.wait_for("1 changed");
        assert_eq!(self.field("configmap/settings", "/data/value"), value);
    }

    #[track_caller]
    pub fn expect_deployed(&self, when: &str) {
        let extra = if self.path("k8s/extra.yaml").exists() {
            &EXTRA[..]
        } else {
            &[]
        };
        self.expect(&[&OTHERS, &CORE, extra, &["inventory"]].concat(), when);
    }

    #[track_caller]
    pub fn expect_deleted(&self, when: &str) {
        self.expect(&OTHERS, when);
    }

    #[track_caller]
    fn expect(&self, expected: &[&str], when: &str) {
        let objects = self.list("configmaps,secrets,serviceaccounts");
        let names = objects.iter().filter_map(|object| {
            let (kind, name) = (
                object["kind"].as_str()?,
                object["metadata"]["name"].as_str()?,
            );
            match &object["metadata"]["labels"] {
                labels if labels["devloop.dev/inventory"].is_string() => Some("inventory".into()),
                labels => labels["shop"].is_string().then(|| format!("{kind}/{name}")),
            }
        });
        let expected: BTreeSet<_> = expected.iter().map(ToString::to_string).collect();
        assert_eq!(names.collect::<BTreeSet<_>>(), expected, "{when}");
    }
}

impl Deref for Shop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl DerefMut for Shop {
    fn deref_mut(&mut self) -> &mut Project {
        &mut self.0
    }
}

fn object(kind: &str, name: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}, labels: {{shop: @ID@}}}}\n"
    )
}

pub fn config_map(name: &str, value: &str) -> String {
    format!("{}data: {{value: '{value}'}}\n", object("ConfigMap", name))
}
