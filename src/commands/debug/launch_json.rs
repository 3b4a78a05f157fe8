//! Keeps an entry for each debugged container in VS Code's `launch.json`.
//!
//! Of an entry that is there already only the port changes, so the user may add to it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::path::Path;

use serde_json::{Value, json};

use super::Setup;
use super::jsonc::Document;
use crate::error::{Error, Result};
use crate::event::{DebuggedContainer, Reporter, Warnings};
use crate::location::{Location, absolute, shown};
use crate::mutex::lock;
use crate::text;

const LIST: &str = "configurations";

pub async fn keep_current(file: &Path, setup: &Setup, reporter: &Reporter) -> Infallible {
    let (file, warnings) = (absolute(file), Warnings::new(reporter));
    let workspace = match file.parent().filter(|it| it.ends_with(".vscode")) {
        Some(settings) => settings.parent().unwrap_or(settings).to_owned(),
        None => absolute("."),
    };
    let (mut changes, mut tried) = (reporter.status_changes(), HashMap::new());
    while changes.changed().await.is_ok() {
        for container in reporter.with_status(|status| status.debugged.clone()) {
            let key = (container.pod.clone(), container.container.clone());
            if tried.insert(key, container.clone()).is_some() {
                continue;
            }
            let source = lock(&setup.sources).get(&container.artifact).cloned();
            let written = entry(&container, &local_root(source.as_deref(), &workspace))
                .and_then(|entry| Ok((write(&file, &entry)?, entry)));
            match written {
                Ok((true, entry)) => {
                    let (name, file) = (&entry["name"], shown(&file).display());
                    reporter.notice(format!("Wrote {name} to {file}"));
                }
                Ok((false, _)) => {}
                Err(error) => {
                    let name = &container.container;
                    warnings.once(&error.about(format!("no entry for {name} in launch.json")));
                }
            }
        }
    }
    std::future::pending().await
}

fn local_root(source: Option<&Path>, workspace: &Path) -> String {
    let below = source.and_then(|source| pathdiff::diff_paths(source, workspace));
    let parts = below.iter().flatten().map(|part| part.to_string_lossy());
    parts.fold("${workspaceFolder}".into(), |path, part| path + "/" + &part)
}

fn entry(container: &DebuggedContainer, local_root: &str) -> Result<Value> {
    let (workload, own) = (&container.workload, &container.container);
    let name = match workload.name == *own {
        true => format!("devloop: {own}"),
        false => format!("devloop: {}/{own}", workload.name),
    };
    let remote_root = match &*container.working_dir {
        "" => "/",
        dir => dir,
    };
    let settings = match container.ports.first() {
        None if container.runtime == "netcore" => {
            let target = format!("{}/{}", workload.kind.to_lowercase(), workload.name);
            let exec = [
                "exec",
                "-i",
                "-n",
                &container.namespace,
                &target,
                "-c",
                own,
                "--",
            ];
            let pipe = json!({
                "pipeProgram": "kubectl",
                "pipeArgs": exec,
                "debuggerPath": "/dbg/netcore/vsdbg",
                "quoteArgs": false,
            });
            json!({"type": "coreclr", "processId": "1", "pipeTransport": pipe})
        }
        None => return Err(Error::new("its annotation names no port")),
        Some(debugger) => {
            let unforwarded = || {
                Error::new("its debugger's port is not forwarded")
                    .hint("add `debug` to --port-forward")
            };
            let address = debugger.local.ok_or_else(unforwarded)?;
            let (host, port) = (address.ip(), address.port());
            match &*debugger.protocol {
                "dlv" => json!({
                    "type": "go", "debugAdapter": "dlv-dap", "mode": "remote", "host": host, "port": port,
                }),
                "jdwp" => json!({"type": "java", "hostName": host, "port": port}),
                "devtools" => json!({
                    "type": "node", "address": host, "port": port,
                    "localRoot": local_root, "remoteRoot": remote_root,
                }),
                "dap" => json!({
                    "type": "debugpy", "connect": {"host": host, "port": port},
                    "pathMappings": [{"localRoot": local_root, "remoteRoot": remote_root}],
                }),
                other => return Err(Error::new(format!("VS Code does not speak {other}"))),
            }
        }
    };
    let start = [("name", name.into()), ("request", "attach".into())];
    let start = start.map(|(key, value): (&str, Value)| (key.to_owned(), value));
    let rest = settings.as_object().cloned().unwrap_or_default();
    Ok(Value::Object(start.into_iter().chain(rest).collect()))
}

/// Whether the file had to change.
fn write(file: &Path, entry: &Value) -> Result<bool> {
    let old = match file.exists() {
        true => text::read(file)?,
        false => String::new(),
    };
    let new = with_entry(&old, entry, &Location::of_file(file))?;
    if new != old {
        text::replace_file(file, &new)?;
    }
    Ok(new != old)
}

fn with_entry(text: &str, entry: &Value, file: &Location) -> Result<String> {
    let document = Document::parse(text, file)?;
    let Some(root) = &document.root else {
        return Ok(document.with_root(&json!({"version": "0.2.0", LIST: [entry]})));
    };
    let misshapen = |what: &str| Err(Error::new(what).at(file));
    let list = match root.member(LIST) {
        _ if !document.text_of(root).starts_with('{') => return misshapen("it holds no object"),
        None => return Ok(document.appended(root, Some(LIST), &json!([entry]))),
        Some(list) if document.text_of(list).starts_with('[') => list,
        Some(_) => return misshapen("its `configurations` is not a list"),
    };
    let existing = list.children().find(|it| {
        let name = it.member("name").map(|name| document.text_of(name));
        name.and_then(|name| serde_json::from_str(name).ok()) == Some(entry["name"].clone())
    });
    let Some(existing) = existing else {
        return Ok(document.appended(list, None, entry));
    };
    let old_port = existing
        .member("connect")
        .unwrap_or(existing)
        .member("port");
    let new_port = entry.get("connect").unwrap_or(entry).get("port");
    // The namespace is to a pipe what the port is to the others.
    let old_pipe = || {
        existing
            .member("pipeTransport")?
            .member("pipeArgs")?
            .children()
            .nth(3)
    };
    let namespaces = || old_pipe().zip(entry.pointer("/pipeTransport/pipeArgs/3"));
    Ok(match old_port.zip(new_port).or_else(namespaces) {
        Some((old, new)) => document.replaced(old, new),
        None => text.to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn with_web(text: &str) -> Result<String> {
        let entry = json!({"name": "web", "port": 2});
        with_entry(text, &entry, &Location::of_file("launch.json"))
    }

    #[test]
    fn all_that_the_user_wrote_stays() {
        let web = "\n    {\n      \"name\": \"web\",\n      \"port\": 2\n    }";
        let cases = [
            (
                "{ // a ]\n  \"configurations\": [\n    {\"name\": \"a // b\"} // mine\n  ]\n}\n",
                format!(
                    "{{ // a ]\n  \"configurations\": [\n    {{\"name\": \"a // b\"}}, // mine{web}\n  ]\n}}\n"
                ),
            ),
            (
                "{\n  \"configurations\": [{},/* , */],\n}",
                format!("{{\n  \"configurations\": [{{}},/* , */{web}\n  ],\n}}"),
            ),
            (
                "{\r\n  \"version\": \"0.2.0\"\r\n}",
                format!("{{\n  \"version\": \"0.2.0\",\n  \"configurations\": [{web}\n  ]\n}}")
                    .replace('\n', "\r\n"),
            ),
            (
                "// ours\r{\r  \"configurations\": [\r  ]\r}\r",
                format!("// ours\n{{\n  \"configurations\": [{web}\n  ]\n}}\n").replace('\n', "\r"),
            ),
            (
                r#"{"configurations": [{"port": 1 /* old */, "name": "web", "trace": true}]}"#,
                r#"{"configurations": [{"port": 2 /* old */, "name": "web", "trace": true}]}"#
                    .into(),
            ),
        ];
        for (before, after) in cases {
            assert_eq!(with_web(before).unwrap(), after);
            assert_eq!(with_web(&after).unwrap(), after);
        }
    }

    #[test]
    fn a_file_with_nothing_in_it_gets_the_whole_object() {
        let made: Value = serde_json::from_str(&with_web(" \n").unwrap()).unwrap();
        assert_eq!(made[LIST][0]["port"], 2);
        assert!(with_web("// later").unwrap().starts_with("// later\n{"));
    }

    #[test]
    fn a_broken_file_is_refused_at_its_fault() {
        let deep = "[".repeat(100_000);
        let cases = [
            ("{\n  \"a\": 1\n  \"b\": 2}", "launch.json:3:3"),
            ("{\"a\": \"b", "launch.json:1:7"),
            ("{} /* open", "launch.json:1:4"),
            ("[]", "no object"),
            ("{\"configurations\": {}}", "not a list"),
            (&deep, "nested"),
        ];
        for (text, expected) in cases {
            let error = with_web(text).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(500))]

        #[test]
        fn a_second_write_changes_nothing(
            inner in r#"( |\n|//é\n|/\*,\*/|\{\}|"a\\""|1|,|\[\]){0,6}"#,
        ) {
            if let Ok(once) = with_web(&format!("{{\"configurations\": [{inner}]}}")) {
                prop_assert_eq!(with_web(&once).unwrap(), once);
            }
        }
    }
}
