//! Images and manifests are in YAML. A container's expected fields are those that change.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::location::Location;

const JDWP: &str = "-agentlib:jdwp=transport=dt_socket,server=y,address=5005,suspend=n,quiet=y";
const DLV: &str = "/dbg/go/bin/dlv, exec, --headless, --continue, --accept-multiclient, '--listen=:56268', --api-version=2";
const LAUNCHER: &str = "/dbg/python/launcher, --mode, debugpy, --port, '5678', --";
const FILES: &str = "files: {
    links: {/bin: usr/bin, /usr/bin/server: ../../app/server, /loop: /loop},
    executables: {
        /app/server: {Go: {architecture: amd64, has_debug_info: true, is_optimised: false}},
        /app/small: {Go: {architecture: amd64, has_debug_info: false, is_optimised: true}},
        /app/wrap: {Script: {interpreter: [/bin/sh], is_wrapper: true}},
        /app/start: {Script: {interpreter: [/bin/sh], is_wrapper: false}},
        /usr/bin/flask: {Script: {interpreter: [/usr/bin/python3], is_wrapper: false}},
        /layers/go/bin/web: {Go: {architecture: amd64, has_debug_info: true, is_optimised: false}}}},
    working_dir: /app, debuggers: {go: {Ok: [DLV]}, python: {Ok: [DEBUGPY]}}";

fn parsed(fields: &str) -> Value {
    serde_yaml::from_str(&format!("{{{fields}}}")).unwrap()
}

fn debugging(helpers: Helpers, image: &str) -> Debugging {
    let image = serde_json::from_value(parsed(image)).unwrap();
    Debugging {
        settings: Settings {
            helpers,
            registry: "helpers.test".into(),
            ..Settings::default()
        },
        images: [("app:1".into(), Arc::new(image))].into(),
        ..Debugging::default()
    }
}

/// The fields that change, but for `ports`; or else the reason to change none.
fn changes(helpers: Helpers, image: &str, container: &str) -> Result<Value, String> {
    let (debugging, before) = (debugging(helpers, image), parsed(container));
    let done = container::rewrite(
        &before,
        &debugging.images["app:1"],
        &debugging.settings,
        &[],
    );
    let mut after = done.map_err(|error| error.to_string())?.container;
    let fields = after.as_object_mut().unwrap();
    fields.retain(|name, value| name != "ports" && before[name] != *value);
    Ok(after)
}

#[track_caller]
fn check(helpers: Helpers, common: &str, cases: &[(&str, &str, &str)]) {
    for (image, container, expected) in cases {
        let expected = (expected
            .replace("@DLV@", DLV)
            .replace("@LAUNCHER@", LAUNCHER))
        .replace("@JDWP@", JDWP)
        .replace("@EXEC@", &DLV.replace("/dbg/go/bin/dlv", "DLV"))
        .replace(
            "@STOCK@",
            "--only-same-user=false, --check-go-version=false",
        );
        let fields = [common, image].into_iter().filter(|it| !it.is_empty());
        let found = changes(helpers, &Vec::from_iter(fields).join(", "), container);
        assert_eq!(found, Ok(parsed(&expected)), "{image} with {container}");
    }
}

fn workload(kind: &str, spec: &str, debugging: &Debugging) -> (Option<Value>, Vec<String>) {
    let (version, kind) = kind.rsplit_once('/').unwrap();
    let body = json!({"apiVersion": version, "kind": kind, "metadata": {"name": "a"}, "spec": parsed(spec)});
    let (object, mut warnings) = (Object::new(body, &Location::default()).unwrap(), Vec::new());
    let changed = pod::rewrite_workload(&object, debugging, &mut warnings);
    let warnings = warnings.iter().map(Error::to_string).collect();
    (changed.map(|mut it| it.body["spec"].take()), warnings)
}

#[test]
#[rustfmt::skip]
fn with_the_helper_images_a_container_starts_as_under_skaffold() {
    check(Helpers::Registry, "", &[
        ("env: {GOTRACEBACK: all}, entrypoint: [/app]", "", "command: [@DLV@, /app]"),
        ("env: {GOGC: '1'}, cmd: [/app, -v]", "", "args: [@DLV@, /app, --, -v]"),
        ("runtime: go, entrypoint: [/app]", "args: [-v]", "command: [@DLV@, /app, --]"),
        ("entrypoint: [dlv, exec, --headless, '--listen=:2345', /app]", "", ""),
        ("entrypoint: [java, -jar, a.jar]", "", "env: [{name: JAVA_TOOL_OPTIONS, value: '@JDWP@'}]"),
        ("cmd: [run]", "env: [{name: JAVA_TOOL_OPTIONS, value: -Xss1m}]", "env: [{name: JAVA_TOOL_OPTIONS, value: '-Xss1m @JDWP@'}]"),
        ("cmd: [java, '-agentlib:jdwp=server=y,address=*:8000', App]", "", ""),
        ("entrypoint: [docker-entrypoint.sh], cmd: [node, a.js]", "", "args: [node, '--inspect=0.0.0.0:9229', a.js]"),
        ("cmd: [npm, start, --, -v]", "", "args: [npm, start, '--node-options=--inspect=0.0.0.0:9229', --, -v]"),
        ("env: {NODE_ENV: a, PATH: /bin}, cmd: [yarn]", "", "env: [{name: NODE_OPTIONS, value: '--inspect=0.0.0.0:9229'}, {name: PATH, value: '/dbg/nodejs/bin:/bin'}]"),
        ("cmd: [/bin/sh, -c, node a.js]", "", "args: [/bin/sh, -c, 'node --inspect=0.0.0.0:9229 a.js']"),
        ("", "command: [python3, a.py]", "command: [@LAUNCHER@, python3, a.py]"),
        ("env: {PYTHON_VERSION: '3'}, entrypoint: [gunicorn, a]", "", "command: [@LAUNCHER@, gunicorn, a]"),
        ("cmd: [python, -m, debugpy, --listen, '5000', a.py]", "", ""),
        ("entrypoint: [dotnet, a.dll]", "", ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_program_gets_the_same_arguments_as_without_a_debugger() {
    check(Helpers::Auto, "", &[
        ("entrypoint: [node], cmd: [a.js]", "", "command: [node, '--inspect=0.0.0.0:9229'], args: [a.js]"),
        ("cmd: [other]", "command: [node, a.js]", "command: [node, '--inspect=0.0.0.0:9229', a.js]"),
        ("cmd: [sh, -c, 'node \"$(pwd)/a b\" $$']", "", "args: [sh, -c, 'node --inspect=0.0.0.0:9229 \"$$(pwd)/a b\" $$$']"),
        ("", "args: [bash, -ec, 'node seed.js && A=1 exec node $(MAIN) 2>&1 | tee ''a;b'' # node']",
            "args: [bash, -ec, 'node seed.js && A=1 exec node --inspect=0.0.0.0:9229 $(MAIN) 2>&1 | tee ''a;b'' # node']"),
        ("entrypoint: [/sbin/tini, --], cmd: [sh, -c, 'npm start; true']", "", "args: [sh, -c, 'npm start --node-options=--inspect=0.0.0.0:9229; true']"),
        ("cmd: [java]", "env: [{name: JAVA_TOOL_OPTIONS, valueFrom: {secretKeyRef: {}}}]",
            "env: [{name: JAVA_TOOL_OPTIONS_BEFORE_DEBUG, valueFrom: {secretKeyRef: {}}}, {name: JAVA_TOOL_OPTIONS, value: '$(JAVA_TOOL_OPTIONS_BEFORE_DEBUG) @JDWP@'}]"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_debugger_in_the_image_starts_the_program_that_its_files_show() {
    check(Helpers::Local, FILES, &[
        ("cmd: [./server]", "", "args: [@EXEC@, @STOCK@, ./server]"),
        ("env: {PATH: /bin}", "command: [server, -v]", "command: [@EXEC@, @STOCK@, /bin/server, --, -v]"),
        ("env: {NODE_ENV: a}, entrypoint: [/app/wrap], cmd: [/app/server]", "", "args: [@EXEC@, @STOCK@, /app/server]"),
        ("cmd: [python3.12, -u, -W, ignore, a.py, -m]", "", "args: [python3.12, -u, -W, ignore, DEBUGPY, --listen, '0.0.0.0:5678', a.py, -m]"),
        ("entrypoint: [python], cmd: [-m, a]", "", "command: [python, DEBUGPY, --listen, '0.0.0.0:5678'], args: [-m, a]"),
        ("cmd: [python, -umflask]", "", "args: [python, -u, DEBUGPY, --listen, '0.0.0.0:5678', -m, flask]"),
        ("cmd: [sh, -c, flask run]", "", "args: [sh, -c, '/usr/bin/python3 DEBUGPY --listen 0.0.0.0:5678 /usr/bin/flask run']"),
        (r#"entrypoint: [/cnb/process/web], labels: {io.buildpacks.build.metadata: '{"processes": [{"type": "web", "command": ["web"], "args": ["-v"], "direct": true}]}'}"#,
            "", "command: [/cnb/lifecycle/launcher], args: [--, @EXEC@, @STOCK@, /layers/go/bin/web, --, -v]"),
        (r#"entrypoint: [/cnb/lifecycle/launcher], labels: {io.buildpacks.build.metadata: '{"processes": [{"type": "web", "command": "node a.js"}]}'}"#,
            "", "command: [/cnb/lifecycle/launcher], args: ['node --inspect=0.0.0.0:9229 a.js']"),
    ]);
}

#[test]
fn the_runtime_is_the_stated_one_or_the_programs_or_the_first_in_a_fixed_order() {
    let variables = "env: {GOGC: a, PYTHONPATH: a, NODE_ENV: a, JAVA_VERSION: a}";
    let cases = [
        ("cmd: [run]", Runtime::Jvm),
        ("cmd: [python]", Runtime::Python),
        ("cmd: [python], runtime: netcore", Runtime::Netcore),
    ];
    for (fields, expected) in cases {
        let debugging = debugging(Helpers::Auto, &format!("{variables}, {fields}"));
        assert_eq!(debugging.images["app:1"].own_runtime(), Some(expected));
    }
}

#[test]
#[rustfmt::skip]
fn a_container_that_is_left_alone_gets_its_reason() {
    let cases = [
        ("cmd: []", "it has no command"),
        ("cmd: [/loop]", "nothing shows which language `/loop` is in"),
        ("cmd: [./small]", "`./small` has no debug information"),
        ("cmd: [./start], env: {GOGC: a}", "`./start`, which is not a Go program"),
        ("cmd: [go, run, .], runtime: go", "through `go`"),
        ("cmd: [./start], runtime: python", "neither Python nor a script for it"),
        ("cmd: [python, -u]", "no script or module"),
        ("cmd: [dlv, exec, --listen=:0, a]", "no port that devloop can read"),
        ("cmd: [dotnet, a.dll]", "the image got no debugger"),
    ];
    for (image, reason) in cases {
        let found = changes(Helpers::Local, &format!("{FILES}, {image}"), "").unwrap_err();
        assert!(found.contains(reason), "{image}: {found}");
    }
}

#[test]
fn a_pod_gets_free_ports_one_helper_for_each_runtime_and_longer_probes() {
    let debugging = debugging(
        Helpers::Registry,
        "artifact: app, runtime: go, entrypoint: [/a]",
    );
    let spec = "replicas: 3, template: {spec: {containers: [
        {name: a, image: 'app:1', ports: [{name: dlv, containerPort: 1}],
            livenessProbe: {httpGet: {}}, readinessProbe: {tcpSocket: {}}, startupProbe: {httpGet: {}, timeoutSeconds: 900}},
        {name: b, image: 'app:1'},
        {name: c, image: redis, ports: [{containerPort: 56269}], livenessProbe: {httpGet: {}}}]}}";
    let (changed, warnings) = workload("apps/v1/Deployment", spec, &debugging);
    let changed = changed.unwrap();
    assert_eq!((&changed["replicas"], warnings.len()), (&json!(1), 0));
    let pod = &changed["template"];
    assert_eq!(
        pod["metadata"]["annotations"][annotation::NAME],
        r#"{"a":{"artifact":"app","runtime":"go","ports":{"dlv":56268}},"b":{"artifact":"app","runtime":"go","ports":{"dlv":56270}}}"#
    );
    let mounts = "volumeMounts: [{name: debugging-support-files, mountPath: /dbg}]";
    let installer = format!("name: install-go-debug-support, image: helpers.test/go, {mounts}");
    assert_eq!(pod["spec"]["initContainers"], json!([parsed(&installer)]));
    let (first, other) = (&pod["spec"]["containers"][0], &pod["spec"]["containers"][2]);
    assert_eq!(first["volumeMounts"], parsed(mounts)["volumeMounts"]);
    assert_eq!(
        first["ports"],
        json!([{"name": "dlv", "containerPort": 56268}])
    );
    let timeouts =
        ["livenessProbe", "readinessProbe", "startupProbe"].map(|it| &first[it]["timeoutSeconds"]);
    assert_eq!(json!(timeouts), json!([600, null, 900]));
    assert_eq!(*other, parsed(spec)["template"]["spec"]["containers"][2]);
}

#[test]
fn the_pods_own_annotations_decide() {
    let debugging = debugging(Helpers::Auto, "cmd: [java]");
    let cases = [
        ("probe-timeouts: 1m30s", Some((true, 90)), 0),
        ("probe-timeouts: skip", Some((true, 1)), 0),
        ("probe-timeouts: soon", Some((true, 600)), 1),
        (r#"config: '{"a": {}}'"#, Some((false, 600)), 0),
        ("config: '{}'", None, 0),
        ("config: broken", None, 1),
    ];
    for (annotation, expected, warning_count) in cases {
        let spec = format!(
            "template: {{metadata: {{annotations: {{debug.cloud.google.com/{annotation}}}}}, spec: {{containers: \
             [{{name: a, image: 'app:1', livenessProbe: {{httpGet: {{}}, timeoutSeconds: 1}}}}]}}}}"
        );
        let (changed, warnings) = workload("batch/v1/Job", &spec, &debugging);
        let found = changed.map(|spec| {
            let container = &spec["template"]["spec"]["containers"][0];
            let timeout = container["livenessProbe"]["timeoutSeconds"].as_i64();
            (container["env"].is_array(), timeout.unwrap())
        });
        assert_eq!(
            (found, warnings.len()),
            (expected, warning_count),
            "{annotation}"
        );
    }
}

#[test]
fn a_misshapen_pod_is_left_for_the_api_server_to_refuse() {
    let debugging = debugging(Helpers::Registry, "cmd: [python, a.py]");
    for spec in [
        "containers: 3",
        "containers: [3]",
        "containers: [{image: 'app:1', env: {a: b}}]",
        "containers: [{image: 'app:1', args: [python, 3]}]",
        "containers: [{image: 'app:1'}], volumes: none",
    ] {
        assert_eq!(workload("v1/Pod", spec, &debugging).0, None, "{spec}");
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(500))]

    #[test]
    fn a_line_of_shell_only_gains_the_option(line in r#"(node|exec|é|A=1| | |[;&|()'"`\\#\n]|\$\(|\$\{|\}){0,12}"#) {
        let container = format!("args: {}", json!(["sh", "-c", line]));
        let changed = changes(Helpers::Auto, "runtime: nodejs", &container).unwrap();
        if let Some(new) = changed["args"][2].as_str() {
            let option = "--inspect=0.0.0.0:9229";
            let without = [format!("{option} "), format!(" {option}")].map(|it| new.replace(&it, ""));
            prop_assert!(without.contains(&line), "{new}");
        }
    }
}
