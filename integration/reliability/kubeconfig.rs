//! A kubeconfig means what it means to kubectl, and a cluster out of reach is named in seconds.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::shop::{RUN, Shop};
use crate::support::{Exec, Project};

fn settings(project: &Project) -> Value {
    serde_json::from_str(&fs_err::read_to_string(project.kubeconfig()).unwrap()).unwrap()
}

fn set_cluster(project: &Project, field: &str, value: impl Into<Value>) {
    project.edit_kubeconfig(|settings| settings["clusters"][0]["cluster"][field] = value.into());
}

#[test]
fn several_files_merge_and_the_first_to_name_a_thing_wins() {
    let mut shop = Shop::new();
    let mut whole = settings(&shop);
    let cluster = whole["clusters"][0]["cluster"].as_object_mut().unwrap();
    let authority = cluster.remove("certificate-authority-data").unwrap();
    cluster.insert("certificate-authority".into(), json!("ca.crt"));
    shop.write_bytes(
        "team/ca.crt",
        BASE64.decode(authority.as_str().unwrap()).unwrap(),
    );

    let (context, user) = (&whole["current-context"], &whole["users"][0]["name"]);
    let first = json!({"current-context": "", "users": whole["users"], "contexts": [{"name": "unfinished", "context": {}}]});
    let second = json!({"current-context": context, "clusters": whole["clusters"], "contexts": whole["contexts"]});
    let third = json!({"current-context": "unfinished", "users": [{"name": user, "user": {"token": "wrong"}}]});
    shop.write("first", first.to_string())
        .write("team/second", second.to_string())
        .write("third", third.to_string());
    shop.write("empty", "");
    shop.env("KUBECONFIG", "missing:empty:first::team/second:third");
    shop.program("kubectl", "get configmap bystander")
        .run()
        .succeeds();
    shop.devloop(RUN).succeeds().says(context.as_str().unwrap());
    shop.expect_deployed("with several files");
}

#[test]
fn the_flag_comes_before_the_variable_and_that_before_the_home_folder() {
    let shop = Shop::new();
    shop.write("../home/.kube/config", settings(&shop).to_string());
    shop.command(RUN).env_remove("KUBECONFIG").run().succeeds();
    shop.command(RUN)
        .env("KUBECONFIG", "missing")
        .run()
        .fails()
        .says("no Kubernetes context");
    shop.devloop("delete --kubeconfig missing")
        .fails()
        .says("cannot read missing");
    shop.command("delete --kubeconfig ../home/.kube/config")
        .env("KUBECONFIG", "missing")
        .run()
        .succeeds();
    shop.expect_deleted("with --kubeconfig");
}

#[test]
fn empty_fields_are_unset_and_base64_may_be_wrapped() {
    let shop = Shop::new();
    shop.edit_kubeconfig(|settings| {
        let cluster = &mut settings["clusters"][0]["cluster"];
        let (start, rest) = cluster["certificate-authority-data"]
            .as_str()
            .unwrap()
            .split_at(64);
        cluster["certificate-authority-data"] = json!(format!("{start}\n{rest}\n"));
        for field in ["certificate-authority", "tls-server-name", "proxy-url"] {
            cluster[field] = json!("");
        }
        for field in [
            "tokenFile",
            "client-certificate",
            "client-key",
            "as",
            "username",
            "password",
        ] {
            settings["users"][0]["user"][field] = json!("");
        }
    });
    shop.program("kubectl", "get configmap bystander")
        .run()
        .succeeds();
    shop.devloop(RUN).succeeds();
}

#[test]
fn impersonation_is_kept() {
    let shop = Shop::new();
    shop.edit_kubeconfig(|settings| settings["users"][0]["user"]["as"] = json!("visitor"));
    shop.devloop(RUN).fails().says(r#"User "visitor" cannot"#);
}

#[test]
fn a_broken_kubeconfig_is_named_without_quoting_its_secrets() {
    let shop = Shop::new();
    let cases = [
        ("users:\n- name: a\n  user: {token: sesame-7\n", "broken:"),
        (
            "users:\n- name: a\n  user: sesame-7\n",
            "not a valid kubeconfig",
        ),
        (
            "current-context: prod\ncontexts: [{name: prd, context: {}}]\n",
            "did you mean `prd`?",
        ),
        (
            "current-context: a\ncontexts: [{name: a, context: {cluster: b}}]\n",
            "has no cluster `b`",
        ),
    ];
    for (text, message) in cases {
        shop.write("broken", text);
        shop.devloop("run --kubeconfig broken")
            .fails()
            .says(message)
            .never_says("sesame-7");
    }
}

#[test]
fn the_servers_certificate_is_checked_unless_the_kubeconfig_says_not_to() {
    let shop = Shop::new();
    set_cluster(&shop, "tls-server-name", "other.example.com");
    shop.devloop(RUN)
        .fails()
        .says("invalid peer certificate")
        .says("`tls-server-name`");
    set_cluster(&shop, "tls-server-name", "");
    let stranger = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    set_cluster(
        &shop,
        "certificate-authority-data",
        BASE64.encode(stranger.cert.pem()),
    );
    shop.devloop(RUN).fails().says("invalid peer certificate");
    set_cluster(&shop, "certificate-authority-data", "");
    set_cluster(&shop, "insecure-skip-tls-verify", true);
    shop.devloop(RUN).succeeds();
}

#[test]
fn a_silent_or_closed_port_is_named() {
    let shop = Shop::new();
    let silent = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let address = silent.local_addr().unwrap().to_string();
    set_cluster(&shop, "server", format!("https://{address}"));
    shop.devloop(RUN)
        .fails()
        .says(&address)
        .says("no connection within 5s");
    drop(silent);
    for command in [RUN, "delete", "diff"] {
        shop.devloop(command)
            .fails()
            .says(&address)
            .says("check that the cluster is running");
    }
}

#[test]
fn a_plain_web_server_is_named_and_gets_no_credentials() {
    let shop = Shop::new();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    set_cluster(
        &shop,
        "server",
        format!("http://{}/prefix", listener.local_addr().unwrap()),
    );
    let (seen, heads) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let _ = seen.send(
                lines
                    .take_while(|line| !line.is_empty())
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
            let _ =
                socket.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n<h1>Sign in</h1>");
        }
    });
    shop.devloop(RUN).fails().says("its answer is not JSON");
    let head = heads.recv().unwrap();
    assert!(
        head.starts_with("GET /prefix/api") && !head.contains("authorization"),
        "{head}"
    );
}
