//! What stands between devloop and the cluster, or behind it: a path, a role, an aggregated API.
//!
//! The proxy imitates the answers of Calico and OpenShift, in front of real custom resources.

use std::net::TcpStream;

use serde_json::{Value, json};

use super::shop::{IDLE, RUN, Shop};
use crate::support::{Fault, Request, eventually};

/// Defines the kind Template, and declares one that is called `web`.
fn declare_template(shop: &Shop) {
    shop.write(
        "crd.yaml",
        "
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: templates.@ID@.example.com}
        spec:
          group: @ID@.example.com
          scope: Namespaced
          names: {kind: Template, plural: templates}
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
        ",
    );
    shop.kubectl("create -f crd.yaml").succeeds();
    eventually("the kind to be served", || {
        shop.kubectl("get templates.@ID@.example.com").code == Some(0)
    });
    shop.write(
        "k8s/template.yaml",
        "{apiVersion: @ID@.example.com/v1, kind: Template, metadata: {name: web}}",
    );
}

const TEMPLATE: &str = "templates.@ID@.example.com/web";

#[test]
fn an_api_that_cannot_create_by_an_apply_gets_a_post() {
    let shop = Shop::new();
    declare_template(&shop);
    let proxy = shop.proxy();
    let calico = r#"{"message": "error with field Metadata.ResourceVersion = '1' (field must not be set for a Create request)"}"#;
    for refusal in [
        Fault::Answer(500, calico),
        Fault::Answer(404, r#"{"message": "namespaces \"web\" not found"}"#),
        Fault::Answer(
            404,
            r#"{"message": "rolebindings.rbac.authorization.k8s.io \"web\" not found"}"#,
        ),
        Fault::Answer(409, r#"{"message": "the object has been modified"}"#),
        Fault::Answer(405, "{}"),
        Fault::Answer(415, "{}"),
    ] {
        let creates = |it: &Request| {
            it.path.ends_with("/templates/web") && it.mentions(r#""resourceVersion":"1""#)
        };
        proxy.inject(move |it| creates(it).then_some(refusal));
        let before = proxy.request_count();
        shop.devloop(RUN).succeeds();
        let tries = proxy
            .requests_after(before)
            .into_iter()
            .filter(creates)
            .count();
        assert!(matches!(tries, 1 | 2), "{tries} tries after {refusal:?}");
        shop.devloop(RUN)
            .succeeds()
            .never_says("created")
            .never_says(" changed");
        shop.kubectl(&format!("delete {TEMPLATE}")).succeeds();
    }
}

#[test]
fn a_kind_with_two_paths_goes_to_the_one_that_stores_it() {
    const KINDS: &str = r#"{"resources": [
        {"name": "processedtemplates", "kind": "Template", "namespaced": true, "verbs": ["create"]},
        {"name": "templates", "kind": "Template", "namespaced": true, "verbs": ["create", "get", "patch"]},
        {"name": "templatereviews", "kind": "Template", "namespaced": true, "verbs": ["create"]}]}"#;
    let shop = Shop::new();
    declare_template(&shop);
    let (proxy, path) = (shop.proxy(), shop.expand("/apis/@ID@.example.com/v1"));
    proxy.inject(move |it| (it.path == path).then_some(Fault::Answer(200, KINDS)));
    shop.devloop(RUN).succeeds();
    assert!(shop.exists(TEMPLATE));
    shop.devloop("delete").succeeds();
    assert!(!shop.exists(TEMPLATE));

    // Older versions of Teleport refuse a body that names no kind.
    let deletions = proxy
        .requests()
        .into_iter()
        .filter(|it| it.method == "DELETE");
    let kinds: Vec<_> = deletions
        .map(|it| serde_json::from_slice::<Value>(&it.body).unwrap()["kind"].take())
        .collect();
    assert!(
        kinds.len() > 1 && kinds.iter().all(|it| it == "DeleteOptions"),
        "{kinds:?}"
    );
}

#[test]
fn an_api_that_alone_refuses_the_login_counts_as_down() {
    let shop = Shop::new();
    declare_template(&shop);
    shop.remove("k8s/template.yaml").write(
        "k8s/namespace.yaml",
        "{apiVersion: v1, kind: Namespace, metadata: {name: @ID@-own}}",
    );
    let (proxy, path) = (shop.proxy(), shop.expand("/apis/@ID@.example.com/"));
    proxy.inject(move |it| it.path.starts_with(&path).then_some(Fault::Refuse(401)));
    shop.devloop(RUN).succeeds();
    shop.devloop("delete").succeeds().never_says("log in");
    assert!(proxy.requests().iter().any(|it| it.status().is_none()));
    assert!(!shop.exists("namespace/@ID@-own"));
}

/// With no node, the server can only refuse a log or a forward, but it does so at the right path.
#[test]
fn every_request_goes_below_the_servers_path_and_a_role_that_lacks_get_is_explained() {
    let shop = Shop::new();
    shop.write(
        "role.yaml",
        "
        apiVersion: rbac.authorization.k8s.io/v1
        kind: Role
        metadata: {name: tenant}
        rules:
        - {apiGroups: [''], resources: [pods/exec, pods/portforward], verbs: [create]}
        - apiGroups: ['']
          resources: [pods, pods/log, configmaps, secrets, serviceaccounts, services, events]
          verbs: ['*']
        ",
    );
    shop.limit_to_namespace();
    shop.kubectl("delete rolebinding tenant").succeeds();
    shop.kubectl("create -f role.yaml").succeeds();
    shop.kubectl("create rolebinding narrow --role tenant --serviceaccount @ID@:tenant")
        .succeeds();
    eventually("the role to take effect", || {
        let may = |what| {
            shop.kubectl(&format!(
                "auth can-i {what} --as system:serviceaccount:@ID@:tenant"
            ))
            .code
                == Some(0)
        };
        may("create pods") && !may("get deployments")
    });
    shop.write(
        "k8s/pod.yaml",
        "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {serviceAccountName: web, containers: [{name: main, image: web}]}}",
    );
    shop.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: chart, version: 1.0.0}",
    )
    .write(
        "chart/templates/seen.yaml",
        "
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: seen}
        data: {{ (lookup \"v1\" \"ConfigMap\" .Release.Namespace \"bystander\").data | toJson }}
        ",
    );
    let more = "deploy: {kubectl: {}, helm: {releases: [{name: chart, chartPath: chart}]}}\n\
        portForward: [{resourceType: pod, resourceName: web, port: 8080}]\n";
    shop.write("skaffold.yaml", shop.read("skaffold.yaml") + more);
    let proxy = shop.proxy();
    proxy.serve_below("/fleet/one");
    shop.edit_kubeconfig(|settings| {
        let server = &mut settings["clusters"][0]["cluster"]["server"];
        *server = json!(format!("{}/fleet/one/", server.as_str().unwrap()));
    });

    let mut dev = shop.start("dev --status-check=false");
    dev.wait_for(IDLE);
    assert_eq!(shop.field("configmap/seen", "/data/value"), "0");
    let container = json!({"name": "main", "image": "web", "imageID": "", "containerID": "test://1", "ready": true, "restartCount": 0, "state": {"running": {"startedAt": jiff::Timestamp::now().to_string()}}});
    let status = json!({"status": {"phase": "Running", "containerStatuses": [container]}});
    shop.kubectl(&format!("patch pod web --subresource status -p '{status}'"))
        .succeeds();
    let forwarding = dev.wait_for_anywhere("Forwarding");
    let port = forwarding.split("127.0.0.1:").nth(1).expect(&forwarding);
    let port: String = port.chars().take_while(char::is_ascii_digit).collect();
    let _client = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
    dev.wait_for_anywhere("needs both `get` and `create` on pods/portforward");
    eventually("a watch and a request for the log", || {
        let requests = proxy.requests();
        requests.iter().any(Request::is_watch)
            && requests.iter().any(|it| it.path.ends_with("/web/log"))
    });
    let astray: Vec<_> = proxy
        .requests()
        .into_iter()
        .filter(|it| !it.path.starts_with("/fleet/one/"))
        .collect();
    assert!(astray.is_empty(), "{astray:?}");
}
