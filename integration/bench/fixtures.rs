//! The projects that are measured, written afresh for each tool.

use serde_json::{Value, json};

use crate::support::{Project, eventually};

pub const KINDS: &str = "serviceaccounts,configmaps,secrets,deployments,services";

pub const PLAIN_CONFIG: &str = "
    apiVersion: skaffold/v4beta11
    kind: Config
    metadata: {name: @ID@}
    manifests: {rawYaml: [k8s/*.yaml]}
    deploy: {kubectl: {}}
    ";

pub fn services() -> usize {
    crate::sized(40)
}

pub fn yaml(documents: &[Value]) -> String {
    let documents = documents
        .iter()
        .map(|it| serde_yaml::to_string(it).unwrap());
    documents.collect::<Vec<_>>().join("---\n")
}

/// An object labelled `bench`, so that it can be counted, with `rest` as its other fields.
pub fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let metadata = json!({"name": name, "labels": {"bench": "devloop"}});
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    let rest = rest.as_object().cloned().unwrap_or_default();
    object.as_object_mut().unwrap().extend(rest);
    object
}

pub fn config_map(name: &str) -> Value {
    let data = json!({"data": {"REVISION": revision(0)}});
    object("v1", "ConfigMap", name, data)
}

/// The text that edit number `edit` leaves in a ConfigMap.
pub fn revision(edit: usize) -> String {
    format!("revision-{edit}-end")
}

pub fn deployment(name: &str) -> Value {
    let container = json!({
        "name": "main",
        "image": name,
        "ports": [{"name": "web", "containerPort": 8000}],
        "env": [{"name": "LISTEN", "value": ":8000"}],
        "envFrom": [{"configMapRef": {"name": name}}],
        "livenessProbe": {"httpGet": {"path": "/alive", "port": "web"}},
        "resources": {"limits": {"cpu": "500m", "memory": "128Mi"}},
    });
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": template});
    object("apps/v1", "Deployment", name, json!({"spec": spec}))
}

pub fn service(name: &str) -> Value {
    let spec = json!({"selector": {"app": name}, "ports": [{"port": 80, "targetPort": "web"}]});
    object("v1", "Service", name, json!({"spec": spec}))
}

pub fn five_objects(name: &str) -> String {
    let secret = json!({"stringData": {"password": "example"}});
    yaml(&[
        object("v1", "ServiceAccount", name, Value::Null),
        config_map(name),
        object("v1", "Secret", name, secret),
        deployment(name),
        service(name),
    ])
}

pub fn manifest_file(number: usize) -> String {
    format!("k8s/{number:04}.yaml")
}

/// 200 objects in 40 files, with a config for each tool.
pub fn write_services(project: &Project) {
    let services = services();
    for number in 0..services {
        project.write(
            &manifest_file(number),
            five_objects(&format!("app-{number}")),
        );
    }
    project.write("skaffold.yaml", PLAIN_CONFIG);
    let tiltfile = format!(
        "allow_k8s_contexts(k8s_context())\n\
         docker_prune_settings(disable=True)\n\
         k8s_yaml(listdir('k8s'))\n\
         [k8s_resource('app-%d' % n, pod_readiness='ignore') for n in range({services})]\n"
    );
    project.write("Tiltfile", tiltfile);
}

/// How many of the fixture's objects are in the cluster.
pub fn deployed(project: &Project) -> usize {
    project.list(&format!("{KINDS} -l bench")).len()
}

/// The controllers share the cores, and go on working after a tool has exited.
pub fn wait_for_pods(project: &Project, services: usize) {
    let mut last = None;
    eventually("the controllers to come to rest", || {
        std::thread::sleep(std::time::Duration::from_millis(300));
        let pods = project
            .kubectl("get pods -o name")
            .succeeds()
            .stdout
            .lines()
            .count();
        // With no node, a rollout keeps its old pod beside the new one.
        (services..=services * 2).contains(&pods) && last.replace(pods) == Some(pods)
    });
}

/// A base for each service, and `folder/overlay`, which changes all of them: 3N+1 objects.
pub fn write_overlay(project: &Project, folder: &str, services: usize) {
    let write = |path: &str, value: Value| {
        project.write(&format!("{folder}/{path}"), yaml(&[value]));
    };
    let names: Vec<_> = (0..services).map(|n| format!("{folder}-{n}")).collect();
    for name in &names {
        let generator = json!({"name": name, "literals": [format!("NAME={name}"), "DEBUG=no"]});
        let resources = ["deployment.yaml", "service.yaml"];
        write(&format!("base/{name}/deployment.yaml"), deployment(name));
        write(&format!("base/{name}/service.yaml"), service(name));
        write(
            &format!("base/{name}/kustomization.yaml"),
            json!({"resources": resources, "configMapGenerator": [generator]}),
        );
    }
    write("base/kustomization.yaml", json!({"resources": names}));

    let mut patches = Vec::new();
    for name in names.iter().step_by(5) {
        let container = json!({"name": "main", "env": [{"name": "STAGE", "value": "test"}]});
        let spec = json!({"replicas": 3, "template": {"spec": {"containers": [container]}}});
        let patch = object("apps/v1", "Deployment", name, json!({"spec": spec}));
        write(&format!("overlay/{name}.yaml"), patch);
        patches.push(json!({"path": format!("{name}.yaml")}));
    }
    let operation = json!([{"op": "add", "path": "/spec/minReadySeconds", "value": 5}]);
    patches.push(json!({"target": {"kind": "Deployment"}, "patch": yaml(&[operation])}));
    let image =
        |name| json!({"name": name, "newName": format!("example.com/{name}"), "newTag": "2"});
    write(
        "overlay/namespace.yaml",
        object("v1", "Namespace", folder, Value::Null),
    );
    write(
        "overlay/kustomization.yaml",
        json!({
            "resources": ["namespace.yaml", "../base"],
            "namespace": folder,
            "namePrefix": "test-",
            "labels": [{"pairs": {"stage": "test"}, "includeSelectors": true}],
            "images": names.iter().map(image).collect::<Vec<_>>(),
            "patches": patches,
        }),
    );
}

/// Twenty CRDs with deep, documented schemas, as operators ship them. Returns their size.
pub fn write_crds(project: &Project) -> usize {
    let (mut files, mut bytes) = (Vec::new(), 0);
    for number in 0..crate::sized(20) {
        let names = json!({"kind": format!("Part{number}"), "plural": format!("part{number}s")});
        let schema = json!({"openAPIV3Schema": schema(4)});
        let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
        let spec = json!({"spec": {
            "group": "example.com", "scope": "Namespaced", "names": names, "versions": [version],
        }});
        let (kind, name) = (
            "CustomResourceDefinition",
            format!("part{number}s.example.com"),
        );
        let text = yaml(&[object("apiextensions.k8s.io/v1", kind, &name, spec)]);
        files.push(format!("{name}.yaml"));
        project.write(&format!("crds/{name}.yaml"), &text);
        bytes += text.len();
    }
    let labels = json!([{"pairs": {"stage": "test"}}]);
    let kustomization = json!({"namespace": "operators", "labels": labels, "resources": files});
    project.write("crds/kustomization.yaml", yaml(&[kustomization]));
    bytes
}

fn schema(depth: usize) -> Value {
    let description = "Chooses how the operator treats this part of the resource. \
        When it is left out, the value of the enclosing object applies.";
    if depth == 0 {
        return json!({"type": "string", "description": description});
    }
    let fields = (0..5).map(|number| (format!("field{number}"), schema(depth - 1)));
    json!({"type": "object", "description": description, "properties": Value::from_iter(fields)})
}
