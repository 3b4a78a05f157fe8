//! How the files are saved and merged, and how the server's address is written.

use serde_json::{Value, json};

use super::Expect::{self, Fails, Works};
use super::{Table, trusting};
use crate::support::Cluster;

#[test]
fn files_as_editors_and_tools_save_them() {
    let mut table = Table::on(&Cluster::shared());
    let yaml = serde_yaml::to_string(&table.usual).unwrap();
    let utf16 = format!("\u{feff}{yaml}");
    let utf16: Vec<_> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    table.row("UTF-16", utf16, Works);
    let json = format!("{:#}", table.usual);
    for (name, text) in [
        (
            "CRLF and a BOM",
            format!("\u{feff}{}", yaml.replace('\n', "\r\n")),
        ),
        ("JSON with tabs", json.replace("  ", "\t")),
        (
            "JSON with escaped slashes",
            json.replace("://", "\\u003a//"),
        ),
        (
            "two documents",
            format!("---\n{yaml}---\ncurrent-context: other\n"),
        ),
        ("a repeated key", format!("current-context: other\n{yaml}")),
        (
            "no kind",
            yaml.replace("kind: Config\n", "")
                .replace("apiVersion: v1\n", ""),
        ),
    ] {
        table.row(name, text, Works);
    }

    let unfinished =
        json!({"exec": {"interactiveMode": "later", "env": [{"name": "A"}, null], "args": [null]}});
    let additions = [
        ("users", json!({"name": "null", "user": null})),
        ("users", json!({"name": "plugin", "user": unfinished})),
        (
            "users",
            json!({"name": "old", "user": {"auth-provider": {"name": "gcp", "config": null}}}),
        ),
        (
            "clusters",
            json!({"name": "gone", "cluster": {"certificate-authority": "missing"}}),
        ),
        (
            "clusters",
            json!({"cluster": {"extensions": [{"name": "empty"}]}}),
        ),
        ("contexts", json!({"name": "bare"})),
        ("contexts", Value::Null),
    ];
    let mut settings = table.with(
        &json!({"colour": "red", "proxy-url": null, "extensions": [{"name": "a"}]}),
        &Value::Null,
    );
    for (list, entry) in additions {
        settings[list].as_array_mut().unwrap().insert(0, entry);
    }
    (settings["preferences"], settings["unknown"]) = (Value::Null, json!([1]));
    table.row(
        "unfinished, null and unknown entries",
        settings.to_string(),
        Works,
    );

    let mut settings = table.usual.clone();
    let again = settings["clusters"][0].clone();
    settings["clusters"].as_array_mut().unwrap().push(again);
    table.row(
        "a name twice in one file",
        settings.to_string(),
        Expect::OnlyDevloop,
    );
    let mut settings = table.usual.clone();
    settings["contexts"][0]["context"]["namespace"] = json!(7);
    table.row(
        "a number as namespace",
        settings.to_string(),
        Fails("kube/config:1:"),
    );
    table.user_row(
        "a list as token",
        &json!({"token": ["sesame"]}),
        Fails("not a valid kubeconfig"),
    );
}

#[test]
fn merged_files_and_relative_paths() {
    let mut table = Table::on(&Cluster::shared());
    let fields =
        json!({"certificate-authority-data": null, "certificate-authority": "../pki/ca.crt"});
    let whole = table.with(&fields, &Value::Null);
    let later = table.with(&json!({"server": "http://127.0.0.1:1"}), &json!({}));
    let part =
        |field: &str| json!({field: whole[field], "kind": "", "extensions": null}).to_string();
    (table.project)
        .write("team/pki/ca.crt", table.authority())
        .write("team/kube/clusters", part("clusters"))
        .write("team/kube/whole", whole.to_string())
        .write("users", part("users"))
        .write("contexts", part("contexts"))
        .write("current", part("current-context"))
        .write("later", later.to_string())
        .write("comment", "# nothing yet\n")
        .write("nulls", "{clusters: null, users: [], current-context: ''}");
    fs_err::os::unix::fs::symlink("kube/whole", table.project.path("team/pki/link")).unwrap();
    fs_err::os::unix::fs::symlink("../kube/whole", table.project.path("team/pki/config")).unwrap();
    for list in [
        ":missing:comment:nulls:/dev/null::users:contexts:team/kube/clusters:current:later:",
        "team/kube/whole:team/kube/whole:later",
        "team/pki/link:team/pki/config",
    ] {
        table.compare(list, &[("KUBECONFIG", list.into())], Works, || true);
    }
    let variables = [("KUBECONFIG", "later:team/kube/whole".into())];
    table.compare("the first wins", &variables, Fails("127.0.0.1:1"), || true);
}

#[test]
fn forms_of_the_servers_address() {
    let mut table = Table::on(&Cluster::shared());
    let port = table.port();
    let (_bare, bare) = table.plain_server("/");
    let (_below, below) = table.plain_server("/fleet/one/");
    for (server, expect) in [
        (format!("https://127.0.0.1:{port}/"), Works),
        (format!("HTTPS://LocalHost:{port}"), Works),
        (format!("http://127.0.0.1:{below}/fleet/one"), Works),
        (format!("http://127.0.0.1:{below}/fleet//one/?a=b"), Works),
        (format!("127.0.0.1:{port}"), Expect::OnlyDevloop),
        (
            format!("https://ann:sesame@127.0.0.1:{port}"),
            Fails("anonymous"),
        ),
        ("https://127.0.0.1:port".into(), Fails("`server` is not")),
    ] {
        table.cluster_row(&server, &json!({"server": server}), expect);
    }
    for server in [format!("127.0.0.1:{bare}"), format!("localhost:{bare}/")] {
        let fields = json!({"server": server, "certificate-authority-data": null});
        table.cluster_row(&server, &fields, Works);
    }
    let plain = json!({"server": format!("http://127.0.0.1:{bare}")});
    let unused = json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "missing"}});
    table.row(
        "no login without TLS",
        table.with(&plain, &unused).to_string(),
        Works,
    );
    let visitor = table.with(&plain, &json!({"as": "visitor"})).to_string();
    table.row(
        "impersonation without TLS",
        visitor,
        Fails(r#"User "visitor" cannot"#),
    );

    table.cluster_row(
        "no compression",
        &json!({"disable-compression": true}),
        Works,
    );
    table.compare("no HTTP/2", &[("DISABLE_HTTP2", "1".into())], Works, || {
        true
    });
}

#[test]
fn bundles_of_authorities() {
    let mut table = Table::on(&Cluster::shared());
    let authority = table.authority();
    let other = rcgen::generate_simple_self_signed(["other.test".to_owned()]).unwrap();
    let (stranger, key) = (other.cert.pem(), other.signing_key.serialize_pem());
    let block = |text| format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
    let broken = [
        block("AAAA"),
        block("not base64!"),
        "-----BEGIN CERTIFICATE-----\nAAAA\n".into(),
    ]
    .concat();
    for (name, bundle, expect) in [
        (
            "text, a key and a stranger",
            format!("# Ours\n{key}{stranger}subject=ca\n{authority}end"),
            Works,
        ),
        (
            "broken blocks",
            format!("{broken}{authority}{broken}"),
            Works,
        ),
        ("CRLF and spaces", authority.replace('\n', " \r\n"), Works),
        ("no last line break", authority.trim_end().to_owned(), Works),
        (
            "only a stranger",
            stranger,
            Fails("invalid peer certificate"),
        ),
        ("no certificate", key, Fails("holds no certificate")),
    ] {
        table.cluster_row(name, &trusting(bundle), expect);
    }
    table.cluster_row("none", &trusting(""), Fails("invalid peer certificate"));
    table.project.write("system/ca.crt", authority);
    for (name, path) in [
        ("SSL_CERT_FILE", "system/ca.crt"),
        ("SSL_CERT_DIR", "system"),
    ] {
        table.compare(name, &[(name, path.into())], Works, || true);
    }
}
