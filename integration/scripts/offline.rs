//! Commands that need no cluster.

use super::*;

fn shop() -> Project {
    with_failing_build(Project::new())
}

#[test]
fn json_in_an_output_template_has_the_keys_of_the_build_file() {
    let project = shop();
    let build = r#"{"imageName":"web","tag":"web:v7"}"#;
    for (template, expected) in [
        ("{{json .}}", format!(r#"{{"builds":[{build}]}}"#)),
        ("{{range .Builds}}<{{.RuntimeType}}>{{end}}", "<>".into()),
        ("{{json .Builds}}", format!("[{build}]")),
        ("{{range .Builds}}{{. | json}}{{end}}", build.to_owned()),
        ("{{json (index .Builds 0).Tag}}", r#""web:v7""#.to_owned()),
    ] {
        let run = project.devloop(&format!("build --dry-run -q -t v7 -o '{template}'"));
        assert_eq!(run.succeeds().stdout, expected, "{template}");
    }
}

#[test]
fn a_name_that_matches_no_artifact_builds_nothing_and_is_warned_of() {
    let project = shop();
    let run = project.devloop("build -q -b docs").succeeds();
    assert_eq!(run.json(), yaml("builds: []"));
    run.says("no artifact's name contains `docs`");
    let run = project.devloop("build -q --dry-run -b docs,we").succeeds();
    assert_eq!(run.json()["builds"][0]["imageName"], "web");
}

#[test]
fn a_context_that_the_kubeconfig_lacks_still_chooses_profiles_and_settings() {
    let project = shop();
    append(
        &project,
        "profiles: [{name: ci, activation: [{kubeContext: ci}], build: {tagPolicy: {envTemplate: {template: ci}}}}]",
    );
    project
        .devloop("config set -k ci default-repo r.test")
        .succeeds();
    let run = project.devloop("build -q --dry-run --kube-context ci");
    let run = run.succeeds().says("the kubeconfig has no context `ci`");
    assert_eq!(run.json()["builds"][0]["tag"], "r.test/web:ci");

    // On a local cluster, a render asks no registry.
    let run = project.devloop("render --kube-context kind-gone -t 1");
    assert_eq!(
        run.succeeds().documents()[0].pointer(IMAGE).unwrap(),
        "web:1"
    );
}

#[test]
fn render_only_prints_what_run_would_deploy() {
    let project = shop();
    append(
        &project,
        "profiles: [{name: r, activation: [{command: run}], build: {tagPolicy: {envTemplate: {template: ran}}}}]",
    );
    let line = "run --render-only --digest-source=tag";
    let printed = project.devloop(line).succeeds();
    assert_eq!(printed.documents()[0].pointer(IMAGE).unwrap(), "web:ran");
    let written = project.devloop(&format!("{line} --render-output out.yaml"));
    assert_eq!(written.succeeds().stdout, "");
    assert_eq!(project.read("out.yaml"), printed.stdout);
    let built = project.devloop("run --render-only --digest-source=local");
    assert_eq!(built.exits(1).says("compiling").stdout, "");
}

#[test]
fn filter_puts_images_labels_and_values_into_its_input() {
    let project = shop();
    let settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n";
    let data = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: b}\ndata:\n  size: small # from-param: ${size}\n";
    project
        .write("in.yaml", [WEB, settings, data].join("\n---\n"))
        .write(
            "built",
            r#"{"builds":[{"imageName":"web","tag":"r.test/web:2"}]}"#,
        )
        .write_script("rename", "#!/bin/sh\nsed 's/{name: b}/{name: c}/'\n");
    let filter = |flags: &str| {
        let input = std::fs::File::open(project.path("in.yaml")).unwrap();
        let mut filter = project.command(&format!("filter {flags}"));
        filter.stdin(input).run()
    };
    let same = filter("").succeeds().documents();
    assert_eq!(same, [yaml(WEB), yaml(settings), yaml(data)]);

    let edited = filter("-a built -l team=shop --set size=big --post-renderer ./rename");
    let edited = edited.succeeds().documents();
    assert_eq!(edited[0].pointer(IMAGE).unwrap(), "r.test/web:2");
    assert_eq!(edited[0]["metadata"]["labels"]["team"], "shop");
    assert_eq!(edited[1], yaml(settings));
    assert_eq!(edited[2]["metadata"]["name"], "c");
    assert_eq!(edited[2]["data"]["size"], "big");

    let quoted = filter(r#"--set '"size=a,b=c"'"#).succeeds().documents();
    assert_eq!(quoted[2]["data"]["size"], "a,b=c");

    filter("--post-renderer true")
        .exits(1)
        .says("printed nothing");
    project.write("in.yaml", "kind: [");
    assert_eq!(filter("").exits(1).stdout, "");
}

#[test]
fn templating_fills_in_plain_helm_values_and_leaves_a_charts_own_templates() {
    let mut project = Project::new();
    configure(
        &project,
        "
        deploy:
          helm:
            releases:
              - name: a
                chartPath: a
                setValues: {db: {host: '{{.HOST}}'}, unset: '{{.UNSET}}', own: '{{include \"name\" .}}'}
        ",
    );
    let values = |project: &Project, flags: &str| {
        let run = project.devloop(&format!("diagnose --yaml-only {flags}"));
        run.succeeds().documents()[0]["deploy"]["helm"]["releases"][0]["setValues"].clone()
    };
    project.env("HOST", "db.test");
    let expected = "{db.host: db.test, unset: '{{.UNSET}}', own: '{{include \"name\" .}}'}";
    assert_eq!(values(&project, "--enable-templating"), yaml(expected));
    assert_eq!(values(&project, "")["db.host"], "{{.HOST}}");
}

#[test]
fn a_level_may_be_written_in_any_case() {
    let project = shop();
    project.write("web.yaml", WEB);
    for flags in [
        "render -v INFO",
        "-v Warning render",
        "render --verbosity=ERROR",
    ] {
        let run = project.devloop(&format!("{flags} --digest-source=none"));
        assert_eq!(run.succeeds().documents().len(), 1, "{flags}");
    }
}

#[test]
fn colours_can_be_forced_and_switched_off() {
    let project = shop();
    for (flags, has_colour) in [
        ("", false),
        ("--force-colors", true),
        ("--force-colors --color=0", false),
    ] {
        let mut command = project.command(&format!("render -p missing {flags}"));
        let printed = command.env_remove("NO_COLOR").output().unwrap().stderr;
        assert_eq!(printed.contains(&0x1b), has_colour, "{flags}");
    }
}

#[test]
fn muted_output_shows_when_its_task_fails() {
    let project = shop();
    project
        .devloop("build --mute-logs=build")
        .exits(1)
        .says_in_order(&["[web] compiling", "error:"]);
    project
        .devloop("build --dry-run --mute-logs=biuld")
        .succeeds()
        .says("there is no stage `biuld`");
}

#[test]
fn a_warning_about_a_file_is_given_once() {
    let project = Project::new();
    configure_in(
        &project,
        "v2beta20",
        "
        deploy: {helm: {releases: [{name: a, chartPath: a}]}}
        profiles: [{name: p, patches: [{op: add, path: /deploy/helm/releases/0/wiat, value: true}]}]
        ",
    );
    let run = project.devloop("diagnose -p p").succeeds();
    assert_eq!(run.stderr.matches("unknown field `wiat`").count(), 1);
}

#[test]
fn diagnose_checks_a_copy_of_the_config_against_the_working_directory() {
    let project = Project::new();
    configure(
        &project,
        "metadata: {name: db}\nportForward: [{resourceName: db}]",
    );
    project.write("db/skaffold.yaml", project.read("skaffold.yaml"));
    configure(&project, "requires: [{path: db}]");
    project.write("copy/skaffold.yaml", project.read("skaffold.yaml"));
    let run = project.devloop("diagnose --yaml-only -f copy/skaffold.yaml");
    let required = &run.succeeds().documents()[0];
    assert_eq!(required["metadata"]["name"], "db");
    let forward = "[{resourceName: db, address: 127.0.0.1}]";
    assert_eq!(required["portForward"], yaml(forward));
    project
        .devloop("render -f copy/skaffold.yaml")
        .exits(1)
        .says("does not exist");
}

#[test]
fn a_required_module_gets_the_env_files_profile_and_runs_hooks_where_skaffold_does() {
    let project = Project::new();
    configure(
        &project,
        "
        profiles:
          - name: p
            manifests:
              hooks:
                before:
                  - host: {command: [touch, plain]}
                  - host: {command: [touch, placed], dir: scripts}
        ",
    );
    project
        .write("db/skaffold.yaml", project.read("skaffold.yaml"))
        .write("db/scripts/a", "")
        .write("skaffold.env", "SKAFFOLD_PROFILE=p");
    configure(&project, "requires: [{path: db}]");
    project.devloop("render").succeeds();
    for made in ["plain", "db/scripts/placed"] {
        assert!(project.path(made).exists(), "{made}");
    }
}
