//! Exec plugins, token files and client certificates.

use base64::Engine;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use super::shop::{RUN, Shop};
use crate::support::{Cluster, Exec, Fault, Project, eventually};

fn set_user(project: &Project, user: Value) {
    project.edit_kubeconfig(|settings| settings["users"][0]["user"] = user);
}

/// The user becomes a plugin that notes each call in `calls`, and prints what `issue` was given.
fn use_plugin(project: &Project) {
    project.write_script(
        "plugin",
        r#"
        #!/bin/sh
        echo "$1 $GREETING $KUBERNETES_EXEC_INFO" >>calls
        cat credential.json
        "#,
    );
    let plugin = json!({
        "apiVersion": "client.authentication.k8s.io/v1",
        // Relative to the kubeconfig, which is in the folder above.
        "command": "./my project/plugin",
        "args": ["login"],
        "env": [{"name": "GREETING", "value": "hello"}],
        "interactiveMode": "IfAvailable",
        "provideClusterInfo": true,
        "installHint": "Get it from the platform team.",
    });
    set_user(project, json!({"exec": plugin}));
}

fn issue(project: &Project, status: &Value) {
    let credential = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    project.write("credential.json", credential.to_string());
}

fn calls(project: &Project) -> usize {
    project.read("calls").lines().count()
}

/// Two different tokens of a user who may edit the namespace.
pub fn two_tokens(project: &Project) -> [String; 2] {
    project.limit_to_namespace();
    ["1h", "2h"].map(|life| {
        let created = project.kubectl(&format!("create token tenant --duration {life}"));
        created.succeeds().stdout.trim().to_owned()
    })
}

#[test]
fn a_plugin_runs_once_and_again_when_its_token_is_refused() {
    let shop = Shop::new();
    let [old, new] = two_tokens(&shop);
    let proxy = shop.proxy();
    use_plugin(&shop);
    issue(&shop, &json!({"token": old}));
    let mut dev = shop.start("dev --status-check=false -v trace");
    dev.wait_for(super::shop::IDLE);
    assert_eq!(calls(&shop), 1);
    let call = shop.read("calls");
    let info: Value = serde_json::from_str(call.strip_prefix("login hello ").unwrap()).unwrap();
    assert_eq!(info["spec"]["interactive"], false);
    assert!(info["spec"]["cluster"]["server"].is_string());

    issue(&shop, &json!({"token": new}));
    let refused = old.clone();
    proxy.inject(move |it| {
        it.authorization
            .ends_with(&refused)
            .then_some(Fault::Refuse(401))
    });
    shop.expect_edit_deployed(&mut dev, "2");
    assert_eq!(calls(&shop), 2);
    dev.stop().never_says(&old).never_says(&new);
    shop.expect_deleted("with the new token");
}

#[test]
fn a_token_is_not_sent_after_its_expiry_time() {
    let shop = Shop::new();
    let [old, new] = two_tokens(&shop);
    let proxy = shop.proxy();
    use_plugin(&shop);
    issue(
        &shop,
        &json!({"token": old, "expirationTimestamp": jiff::Timestamp::now().to_string()}),
    );
    let mut dev = shop.dev();
    issue(&shop, &json!({"token": new}));
    let mut edit = 1;
    eventually("the new token to be used", || {
        edit += 1;
        shop.expect_edit_deployed(&mut dev, &edit.to_string());
        proxy
            .requests()
            .last()
            .unwrap()
            .authorization
            .ends_with(&new)
    });
}

#[test]
fn dev_survives_a_login_that_fails_for_a_while() {
    let shop = Shop::new();
    let [old, new] = two_tokens(&shop);
    let proxy = shop.proxy();
    use_plugin(&shop);
    issue(&shop, &json!({"token": old}));
    let mut dev = shop.dev();
    shop.remove("credential.json");
    proxy.inject(move |it| {
        it.authorization
            .ends_with(&old)
            .then_some(Fault::Refuse(401))
    });
    shop.set("2");
    dev.wait_for("log in to the cluster again");
    issue(&shop, &json!({"token": new}));
    shop.expect_edit_deployed(&mut dev, "3");
}

#[test]
fn each_way_for_a_login_to_fail_is_named() {
    let shop = Shop::new();
    use_plugin(&shop);
    shop.devloop(RUN)
        .fails()
        .says("credential plugin")
        .says("credential.json");
    shop.write("credential.json", "sesame-7");
    shop.devloop(RUN)
        .fails()
        .says("did not print an ExecCredential")
        .never_says("sesame-7");
    issue(&shop, &json!({"token": "sesame-7"}));
    shop.devloop(RUN)
        .fails()
        .says("refused your credentials")
        .never_says("sesame-7");
    shop.remove("plugin");
    shop.devloop(RUN)
        .fails()
        .says("Get it from the platform team.");
    set_user(&shop, json!({"tokenFile": "no-such-token"}));
    shop.devloop(RUN).fails().says("no-such-token");
    shop.expect_deleted("without a login");
}

#[test]
fn a_token_file_is_read_again_when_its_token_is_refused() {
    let shop = Shop::new();
    let [old, new] = two_tokens(&shop);
    let proxy = shop.proxy();
    shop.write("token", format!("{old}\n"));
    set_user(&shop, json!({"tokenFile": "my project/token"}));
    let mut dev = shop.dev();
    shop.write("token", new);
    proxy.inject(move |it| {
        it.authorization
            .ends_with(&old)
            .then_some(Fault::Refuse(401))
    });
    shop.expect_edit_deployed(&mut dev, "2");
}

#[test]
fn a_client_certificate_works_from_files_inline_and_from_a_plugin() {
    let mut fields = CertificateParams::default();
    fields.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(fields, KeyPair::generate().unwrap()).unwrap();
    let (mut fields, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    fields
        .distinguished_name
        .push(DnType::CommonName, "developer");
    fields
        .distinguished_name
        .push(DnType::OrganizationName, "system:masters");
    let (certificate, key) = (
        fields.signed_by(&key, &authority).unwrap().pem(),
        key.serialize_pem(),
    );

    let keys = Project::new();
    keys.write("ca.crt", authority.pem());
    let shop = Shop::on(&Cluster::private(&[&format!(
        "--client-ca-file={}",
        keys.path("ca.crt").display()
    )]));
    // As `openssl ecparam -genkey` starts its files.
    let parameters =
        "-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n";
    shop.write("user.crt", &certificate)
        .write("user.key", format!("{parameters}{key}"));
    set_user(
        &shop,
        json!({"client-certificate": "my project/user.crt", "client-key": "my project/user.key"}),
    );
    shop.devloop(RUN).succeeds();
    shop.expect_deployed("with files");

    shop.write("user.key", KeyPair::generate().unwrap().serialize_pem());
    shop.devloop(RUN)
        .fails()
        .says("does not belong to its certificate");

    let base64 = |text| base64::engine::general_purpose::STANDARD.encode(text);
    set_user(
        &shop,
        json!({"client-certificate-data": base64(&certificate), "client-key-data": base64(&key)}),
    );
    shop.devloop("delete").succeeds();
    shop.expect_deleted("with inline data");

    use_plugin(&shop);
    issue(
        &shop,
        &json!({"clientCertificateData": certificate, "clientKeyData": key}),
    );
    shop.program("kubectl", "get configmaps").run().succeeds();
    shop.devloop(RUN).succeeds();
    shop.expect_deployed("with a plugin");
}
