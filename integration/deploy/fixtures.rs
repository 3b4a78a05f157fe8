//! Small manifests, each a single line of YAML.

use crate::support::{Project, Proxy, Request, eventually};

pub const RUN: &str = "run --status-check=false";
pub const DEV: &str = "dev --status-check=false";
pub const IDLE: &str = "Watching for changes";

/// A project with a cluster, whose manifests are `app.yaml`.
pub fn project_of(objects: &[&str]) -> Project {
    let project = Project::with_cluster();
    configure(&project, "app.yaml", "");
    declare(&project, objects);
    project
}

pub fn configure(project: &Project, entries: &str, more: &str) {
    project.write("skaffold.yaml", format!("apiVersion: skaffold/v4beta11\nkind: Config\nmanifests: {{rawYaml: [{entries}]}}\n{more}\n"));
}

pub fn declare(project: &Project, objects: &[&str]) {
    project.write("app.yaml", objects.join("\n---\n") + "\n");
}

/// `name` may go on with more metadata, as in `a, namespace: b`.
pub fn object(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    let comma = if rest.is_empty() { "" } else { ", " };
    format!(
        "apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: {name}}}\n<<: {{kind: {kind}{comma}{rest}}}"
    )
}

pub fn config_map(name: &str) -> String {
    object("v1", "ConfigMap", name, "data: {colour: red}")
}

pub fn namespace(name: &str) -> String {
    object("v1", "Namespace", name, "")
}

pub fn service(name: &str, port: u32) -> String {
    object(
        "v1",
        "Service",
        name,
        &format!("spec: {{ports: [{{port: {port}}}]}}"),
    )
}

pub fn claim(name: &str) -> String {
    object(
        "v1",
        "PersistentVolumeClaim",
        name,
        "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}",
    )
}

/// `container` and `spec` are more fields, each followed by a comma.
pub fn deployment(name: &str, spec: &str, container: &str) -> String {
    let template = format!(
        "{{metadata: {{labels: {{app: web}}}}, spec: {{containers: [{{{container} name: main, image: web}}]}}}}"
    );
    object(
        "apps/v1",
        "Deployment",
        name,
        &format!("spec: {{{spec} selector: {{matchLabels: {{app: web}}}}, template: {template}}}"),
    )
}

pub fn job(name: &str, step: &str) -> String {
    let pod = format!(
        "{{restartPolicy: Never, containers: [{{name: main, image: chores, args: [{step}]}}]}}"
    );
    object(
        "batch/v1",
        "Job",
        name,
        &format!("spec: {{template: {{spec: {pod}}}}}"),
    )
}

pub const KETTLE_CRD: &str = "crd/kettles.@ID@.example.com";

pub fn kettle_definition() -> String {
    definition("Kettle", "litres: {type: integer}")
}

pub fn definition(kind: &str, fields: &str) -> String {
    let plural = kind.to_lowercase() + "s";
    let schema = format!(
        "{{openAPIV3Schema: {{type: object, properties: {{spec: {{type: object, properties: {{{fields}}}}}}}}}}}"
    );
    let versions = format!("[{{name: v1, served: true, storage: true, schema: {schema}}}]");
    let spec = format!(
        "spec: {{group: @ID@.example.com, scope: Namespaced, names: {{kind: {kind}, plural: {plural}}}, versions: {versions}}}"
    );
    object(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        &format!("{plural}.@ID@.example.com"),
        &spec,
    )
}

pub fn kettle(name: &str) -> String {
    object("@ID@.example.com/v1", "Kettle", name, "spec: {litres: 2}")
}

/// Creates an object that is not the project's.
pub fn create(project: &Project, object: &str) {
    project.write("theirs.yaml", object);
    eventually("kubectl to create it", || {
        project.kubectl("create -f theirs.yaml").code == Some(0)
    });
}

pub fn uid(project: &Project, object: &str) -> String {
    project
        .field(object, "/metadata/uid")
        .as_str()
        .expect("it exists")
        .to_owned()
}

pub fn records(project: &Project) -> usize {
    project.list("configmaps -l devloop.dev/inventory").len()
}

/// Each object that was created, as `plural/name`, in order of arrival.
pub fn created(proxy: &Proxy) -> Vec<String> {
    let name = |request: Request| {
        let body: serde_json::Value = serde_json::from_slice(&request.body).unwrap();
        let mut path = request.path.rsplit('/');
        let plural = path.nth(usize::from(request.method == "PATCH"))?;
        let name = body["metadata"]["name"].as_str()?;
        let is_record = body["metadata"]["labels"]["devloop.dev/inventory"].is_string();
        (!is_record).then(|| format!("{plural}/{name}"))
    };
    let creations = (proxy.requests().into_iter())
        .filter(|request| request.is_write() && request.status() == Some(201));
    creations.filter_map(name).collect()
}
