//! Tokens, credential plugins and impersonation.

use serde_json::{Value, json};

use super::Expect::{Fails, Works};
use super::Table;
use crate::support::Cluster;

/// A token, in the form of a JWT, of a user who may edit the namespace.
fn token(table: &Table) -> String {
    let project = &table.project;
    project.kubectl("create serviceaccount tenant").succeeds();
    let binding = "create rolebinding tenant --clusterrole admin --serviceaccount @ID@:tenant";
    project.kubectl(binding).succeeds();
    crate::support::eventually("the role to take effect", || {
        let question = "auth can-i create configmaps --as system:serviceaccount:@ID@:tenant";
        project.kubectl(question).code == Some(0)
    });
    project
        .kubectl("create token tenant")
        .succeeds()
        .stdout
        .trim()
        .into()
}

#[test]
fn tokens_and_impersonation() {
    let mut table = Table::on(&Cluster::shared());
    let token = token(&table);
    (table.project)
        .write("kube/token", format!(" {token}\r\n"))
        .write("kube/empty", "");
    let missing =
        json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "missing"});
    let oidc =
        json!({"id-token": token, "client-id": "a", "idp-issuer-url": "https://127.0.0.1:1"});
    let mut visitor = table.usual["users"][0]["user"].clone();
    visitor["as"] = json!("Zoë");
    visitor["as-uid"] = json!("7");
    visitor["as-groups"] = json!(["a", "system:masters"]);
    visitor["as-user-extra"] = json!({"example.com/Reason": ["a test"]});
    for (name, user, expect) in [
        (
            "a token with a space after it",
            json!({"token": format!("{token} ")}),
            Works,
        ),
        (
            "a token file before a token",
            json!({"tokenFile": "token", "token": "sesame"}),
            Works,
        ),
        (
            "an empty token file",
            json!({"tokenFile": "empty", "token": token}),
            Works,
        ),
        (
            "a token before a plugin",
            json!({"token": token, "exec": missing}),
            Works,
        ),
        (
            "a key with no certificate",
            json!({"token": token, "client-key": "missing"}),
            Works,
        ),
        (
            "oidc",
            json!({"auth-provider": {"name": "oidc", "config": oidc}}),
            Works,
        ),
        ("impersonation", visitor, Works),
        (
            "a token of two lines",
            json!({"token": "open\nsesame"}),
            Fails("line break"),
        ),
    ] {
        table.user_row(name, &user, expect);
    }
}

#[test]
fn credential_plugins() {
    let mut table = Table::on(&Cluster::shared());
    let token = token(&table);
    table.project.write_script(
        "kube/bin/plugin",
        r#"
        #!/bin/sh
        printf '%s\n' "$# $1 ${EMPTY-unset} $KUBERNETES_EXEC_INFO" >>calls
        cat credential
        "#,
    );
    let bin = table.project.path("kube/bin");
    table.project.put_first_on_path(&bin);
    let version = "client.authentication.k8s.io/v1beta1";
    let credential =
        |status: Value| json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    let usual = credential(json!({"token": token}));
    let blanks = json!({"token": token, "clientCertificateData": "", "clientKeyData": "", "expirationTimestamp": "0001-01-01T00:00:00Z"});
    let offset = json!({"token": token, "expirationTimestamp": "2999-01-01T00:00:00.5+02:00"});
    for (name, command, printed, expect) in [
        ("on PATH", "plugin", usual.to_string(), Works),
        (
            "beside the kubeconfig, with tabs",
            "bin/plugin",
            format!("{usual:#}").replace("  ", "\t"),
            Works,
        ),
        (
            "YAML",
            "./bin/plugin",
            serde_yaml::to_string(&usual).unwrap(),
            Works,
        ),
        (
            "blank fields",
            "plugin",
            credential(blanks).to_string(),
            Works,
        ),
        (
            "a time zone",
            "plugin",
            credential(offset).to_string(),
            Works,
        ),
        (
            "an empty token",
            "plugin",
            credential(json!({"token": ""})).to_string(),
            Fails("did not print"),
        ),
    ] {
        table.project.write("credential", printed);
        let plugin = json!({"apiVersion": version, "command": command, "args": null, "env": null, "provideClusterInfo": null});
        table.user_row(name, &json!({"exec": plugin}), expect);
    }

    table
        .project
        .write("credential", usual.to_string())
        .write("calls", "");
    let mut plugin =
        json!({"apiVersion": version, "command": "plugin", "interactiveMode": "Always"});
    table.user_row(
        "no terminal",
        &json!({"exec": plugin}),
        Fails("needs a terminal"),
    );

    plugin["interactiveMode"] = json!("Never");
    plugin["provideClusterInfo"] = json!(true);
    plugin["args"] = json!(["$HOME", ""]);
    plugin["env"] = json!([{"name": "EMPTY", "value": ""}]);
    let extension =
        json!({"name": "client.authentication.k8s.io/exec", "extension": {"audience": ""}});
    let cluster = json!({"tls-server-name": "localhost", "disable-compression": true, "extensions": [extension]});
    let settings = table.with(&cluster, &json!({"exec": plugin}));
    table.row("the cluster's details", settings.to_string(), Works);
    let calls = table.project.read("calls");
    let told = calls.lines().filter(|call| !call.is_empty()).map(|call| {
        let info = call.strip_prefix("2 $HOME  ").expect(call);
        serde_json::from_str::<Value>(info).unwrap()
    });
    let told: Vec<_> = told.collect();
    assert_eq!(told.len(), 2);
    assert_eq!(told[0], told[1]);
}
