//! Makes a random project from a seed: two bases, a component and an overlay, with few names, so
//! that settings meet each other often.

use fastrand::Rng;
use serde_json::{Value, json};

const NAMES: [&str; 3] = ["web", "api", "db"];
const KEYS: [&str; 4] = ["app", "tier", "a.io/b", "k10"];
const WORKLOADS: [(&str, &str); 7] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "Job"),
    ("batch/v1", "CronJob"),
    ("example.com/v1", "Rollout"),
];
const IMAGES: [&str; 6] = [
    "web",
    "web:1",
    "r.example:5000/web:1",
    "r.example/a/db@sha256:ab",
    "api:2@sha256:cd",
    "rxexample/a/db",
];

/// Paths and contents. The kustomization to build is `overlay`.
pub fn project(seed: u64) -> Vec<(String, String)> {
    let mut maker = Maker {
        random: Rng::with_seed(seed),
        files: Vec::new(),
        known: Vec::new(),
    };
    let mut resources = vec!["../base"];
    maker.layer("base", json!({}), &NAMES[..2]);
    if maker.one_in(3) {
        let copy = json!({"resources": ["../base"], "namePrefix": "two-", "namespace": maker.pick(&["", "other"])});
        maker
            .files
            .push(("copy/kustomization.yaml".into(), yaml(&copy)));
        resources.push("../copy");
        maker
            .known
            .iter_mut()
            .for_each(|object| object["twice"] = true.into());
    }
    let mut overlay = json!({"resources": resources});
    if maker.one_in(2) {
        maker.layer("part", json!({"kind": "Component"}), &[]);
        overlay["components"] = json!(["../part"]);
    }
    maker.layer("overlay", overlay, &NAMES[2..]);
    maker.files
}

/// Text that is written with no quotes.
fn raw(text: &str) -> Value {
    format!("RAW_{text}_RAW").into()
}

fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value)
        .unwrap()
        .replace("RAW_", "")
        .replace("_RAW", "")
}

struct Maker {
    random: Rng,
    files: Vec<(String, String)>,
    known: Vec<Value>,
}

impl Maker {
    fn one_in(&mut self, count: u32) -> bool {
        self.random.u32(..count) == 0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn some(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> Value) -> Value {
        (0..self.random.usize(1..=most))
            .map(|_| make(self))
            .collect()
    }

    /// Keeps each field with a chance of one in `count`.
    fn thin(&mut self, count: u32, mut fields: Value, base: Value) -> Value {
        let map = fields.as_object_mut().unwrap();
        map.retain(|_, _| self.one_in(count));
        map.extend(base.as_object().unwrap().clone());
        fields
    }

    fn text(&mut self) -> Value {
        let long =
            "a line that is long enough to be folded, since it runs on past the eightieth column";
        self.pick(&[
            "x",
            "y-1",
            "2",
            "true",
            "RAW_'yes'_RAW",
            "1.10",
            "a: b",
            "",
            "one\ntwo\n",
            "<é>",
            "$(V)",
            "$$(V)/$(V)",
            long,
        ])
        .into()
    }

    fn scalar(&mut self) -> Value {
        if self.one_in(2) {
            return self.text();
        }
        raw(self.pick(&[
            "3",
            "0644",
            "1e3",
            "1.50",
            "12345678",
            "true",
            "on",
            "2001-01-01",
            "",
            "null",
            "x",
        ]))
    }

    fn pairs(&mut self, value: fn(&mut Self) -> Value) -> Value {
        (0..self.random.usize(1..3))
            .map(|_| (self.pick(&KEYS), value(self)))
            .collect()
    }

    fn port(&mut self, key: &str) -> Value {
        let (more, port) = (
            json!({"protocol": self.pick(&["TCP", "UDP"]), "name": self.pick(&NAMES)}),
            self.pick(&[53, 80, 81]),
        );
        self.thin(2, more, json!({key: port}))
    }

    fn container(&mut self, name: &str) -> Value {
        let source = self.pick(&NAMES);
        let fields = json!({
            "image": self.pick(&IMAGES),
            "args": self.some(2, Self::text),
            "ports": self.some(3, |maker| maker.port("containerPort")),
            "env": self.some(3, |maker| json!({"name": maker.pick(&["A", "B", "AB"]), "value": maker.scalar()})),
            "envFrom": [{"configMapRef": {"name": source}}, {"secretRef": {"name": source}}],
            "resources": {"limits": self.pairs(Self::scalar)},
        });
        self.thin(2, fields, json!({"name": name}))
    }

    fn spec(&mut self, kind: &str) -> Value {
        let name = self.pick(&NAMES);
        if kind == "Service" {
            let fields = json!({"selector": self.pairs(Self::text), "ports": self.some(3, |maker| maker.port("port"))});
            return self.thin(1, fields, json!({}));
        }
        let volumes = json!([{"name": name, "configMap": {"name": name}}, {"name": "s", "secret": {"secretName": name}}]);
        let fields = json!({"serviceAccountName": name, "initContainers": [self.container("init")], "volumes": self.pick(&[volumes, raw("")])});
        let containers = self.some(2, |maker| {
            let name = maker.pick(&["main", "side"]);
            maker.container(name)
        });
        let pod = self.thin(2, fields, json!({"containers": containers}));
        let metadata = json!({"metadata": {"labels": self.pairs(Self::text)}});
        let template = self.thin(2, metadata, json!({"spec": pod}));
        let fields = json!({"replicas": self.scalar(), "selector": {"matchLabels": self.pairs(Self::text)}, "serviceName": name});
        let spec = self.thin(2, fields, json!({"template": template}));
        if kind == "CronJob" {
            json!({"jobTemplate": {"spec": spec}})
        } else {
            spec
        }
    }

    fn object(&mut self, (version, kind): (&str, &str), name: &str) -> Value {
        let fields = json!({"labels": self.pairs(Self::scalar), "annotations": self.pairs(Self::scalar), "finalizers": [self.pick(&NAMES), "z"]});
        let mut object = json!({"apiVersion": version, "kind": kind, "metadata": self.thin(3, fields, json!({"name": name}))});
        match kind {
            "ServiceAccount" => {}
            "Role" | "ClusterRole" => {
                object["rules"] = json!([{"resourceNames": [self.pick(&NAMES)]}])
            }
            "RoleBinding" | "ClusterRoleBinding" => {
                object["roleRef"] = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": self.pick(&["Role", "ClusterRole"]), "name": name});
                object["subjects"] = self.some(2, |maker| {
                    let (namespace, name) = (
                        maker.pick(&["default", "other", "ns"]),
                        maker.pick(&["web", "db", "default"]),
                    );
                    maker.thin(
                        2,
                        json!({"namespace": namespace}),
                        json!({"kind": "ServiceAccount", "name": name}),
                    )
                });
            }
            _ => object["spec"] = self.spec(kind),
        }
        object
    }

    /// Puts nulls and directives at random depths.
    fn scatter(&mut self, value: &mut Value) {
        let word = self.pick(&["delete", "replace", "merge"]);
        match value {
            _ if self.one_in(25) => *value = Value::Null,
            Value::Object(map) => {
                map.values_mut().for_each(|inner| self.scatter(inner));
                map.extend(self.one_in(12).then(|| ("$patch".into(), word.into())));
            }
            Value::Array(items) => {
                items
                    .iter_mut()
                    .filter(|item| item.is_object())
                    .for_each(|item| self.scatter(item));
                items.extend(self.one_in(12).then(|| json!({"$patch": word})));
            }
            _ => {}
        }
    }

    fn merge_patch(&mut self, target: &Value) -> String {
        let text = |pointer| target.pointer(pointer).and_then(Value::as_str).unwrap();
        let mut patch = self.object((text("/apiVersion"), text("/kind")), text("/metadata/name"));
        patch
            .get_mut("spec")
            .into_iter()
            .for_each(|spec| self.scatter(spec));
        if self.one_in(15) {
            patch["$patch"] = self.pick(&["delete", "replace"]).into();
        }
        yaml(&patch)
    }

    fn json_patch(&mut self) -> String {
        let (value, op) = (self.scalar(), self.pick(&["add", "replace"]));
        let operations = [
            json!([{"op": op, "path": "/metadata/annotations/a.io~1b", "value": value}]),
            json!([{"op": "add", "path": "/list", "value": [1, value]}, {"op": op, "path": "/list/-1", "value": {"k": value}}]),
            json!([{"op": "copy", "from": "/metadata/name", "path": "/one"}, {"op": "move", "from": "/one", "path": "/two"}]),
            json!([{"op": op, "path": "/n", "value": value}, {"op": "test", "path": "/n", "value": value}, {"op": "remove", "path": "/n"}]),
        ];
        yaml(&self.pick(&operations))
    }

    fn selector(&mut self, target: &Value) -> Value {
        let fields = json!({
            "name": self.pick(&[target["metadata"]["name"].clone(), ".*b".into()]),
            "labelSelector": self.pick(&["app", "!tier", "app in (x, 2)"]),
            "namespace": self.pick(&["default", "ns|other"]),
        });
        self.thin(4, fields, json!({"kind": target["kind"]}))
    }

    fn replacement(&mut self, source: &Value, target: &Value) -> Value {
        let paths = [
            "metadata.labels.app",
            "metadata.annotations.[a.io/b]",
            "extra.[name=A].value",
            "extra.0.value",
        ];
        let options = json!({"delimiter": "-", "index": self.pick(&[-1, 0, 5])});
        let target = json!({"select": self.selector(target), "fieldPaths": [self.pick(&paths)], "options": self.thin(2, options, json!({"create": true}))});
        if source["twice"] == true {
            return json!({"sourceValue": self.pick(&["v", "7"]), "targets": [target]});
        }
        json!({"source": {"kind": source["kind"], "name": source["metadata"]["name"]}, "targets": [target]})
    }

    fn layer(&mut self, dir: &str, mut fixed: Value, names: &[&str]) {
        let rbac = "rbac.authorization.k8s.io/v1";
        for name in names {
            let (role, binding) = (
                self.pick(&["Role", "ClusterRole"]),
                self.pick(&["RoleBinding", "ClusterRoleBinding"]),
            );
            let kinds = [
                self.pick(&WORKLOADS),
                ("v1", "Service"),
                ("v1", "ServiceAccount"),
                (rbac, role),
                (rbac, binding),
            ];
            let objects = &kinds.map(|kind| self.object(kind, name))[..self.random.usize(1..=5)];
            self.files.push((
                format!("{dir}/{name}.yaml"),
                objects.iter().map(yaml).collect::<Vec<_>>().join("---\n"),
            ));
            self.known.extend_from_slice(objects);
            let listed = fixed["resources"].as_array().into_iter().flatten().cloned();
            fixed["resources"] = listed.chain([format!("{name}.yaml").into()]).collect();
        }
        let known = self.known.clone();
        let [one, other, third] = [(); 3].map(|()| self.pick(&known));
        let generators: Value = names.iter().map(|name| json!({"name": name, "literals": [format!("k={}", self.text().as_str().unwrap())]})).collect();
        let image = |maker: &mut Self| {
            let changes = json!({"newName": maker.pick(&NAMES), "newTag": "9", "digest": "sha256:ef", "tagSuffix": "-s"});
            let name = maker.pick(&["web", "api", "r.example/a/db", "r.example:5000/web", ".*b"]);
            maker.thin(3, changes, json!({"name": name}))
        };
        let mut fields = json!({
            "namePrefix": "p-",
            "nameSuffix": "-s",
            "commonLabels": self.pairs(Self::text),
            "commonAnnotations": self.pairs(Self::text),
            "labels": [{"pairs": self.pairs(Self::text), "includeSelectors": self.one_in(3), "includeTemplates": self.one_in(2)}],
            "images": self.some(3, image),
            "patches": [
                {"patch": self.merge_patch(&one), "target": self.selector(&one)},
                {"patch": self.json_patch(), "target": self.selector(&other)},
            ],
            "replacements": [self.replacement(&one, &other)],
            "generatorOptions": {"labels": self.pairs(Self::text), "disableNameSuffixHash": self.one_in(3)},
            "buildMetadata": [self.pick(&["originAnnotations", "transformerAnnotations", "managedByLabel"])],
            "sortOptions": {"order": "fifo"},
        });
        if known[0]["twice"] != true {
            fields["namespace"] = "ns".into();
            fields["patchesStrategicMerge"] = json!([self.merge_patch(&third)]);
            fields["patches"]
                .as_array_mut()
                .unwrap()
                .push(json!({"patch": self.merge_patch(&known[0])}));
        }
        if dir == "base" {
            fixed["configMapGenerator"] = generators.clone();
        } else if known[0]["twice"] != true {
            fields["configMapGenerator"] = json!([{"name": "web", "behavior": self.pick(&["merge", "replace"]), "literals": ["n=1"]}]);
        }
        if dir == "overlay" {
            let object = known.last().unwrap();
            fields["vars"] = json!([{"name": "V", "objref": {"apiVersion": object["apiVersion"], "kind": object["kind"], "name": "db"}}]);
        }
        fields["secretGenerator"] = generators;
        let kustomization = self.thin(2, fields, fixed);
        self.files
            .push((format!("{dir}/kustomization.yaml"), yaml(&kustomization)));
    }
}
