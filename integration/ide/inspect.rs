//! `inspect`: its lists, its errors and its edits.

use super::*;

const ROOT: &str = "
    # The shop.
    apiVersion: skaffold/v4beta14
    kind: Config
    metadata: {name: shop}
    requires:
      - path: db # comes first
    build:
      local:
        push: false # stays here

      artifacts: [ {image: 'web'} ]
    deploy: {kubectl: {defaultNamespace: till}}
    test:
      - image: web
        custom: [{command: make, dependencies: {paths: [src]}}]
    verify:
      - {name: smoke, container: {name: a, image: web}}
    customActions:
      - name: seed
        containers: [{name: b, image: web}]
        executionMode: {kubernetesCluster: {jobManifestPath: job.yaml}}
    profiles:
      - name: cloud
        activation: [{env: HOME=.}]
        build:
          googleCloudBuild:
            projectId: one # billed
        deploy: {kubectl: {flags: {global: [--namespace=sky]}}}
    ";

fn shop() -> Project {
    let project = Project::new();
    let db = "build: {artifacts: [{image: db}]}\ntest: [{image: db, structureTests: [t.yaml]}]\n";
    project.write("skaffold.yaml", ROOT);
    project.write("db/skaffold.yaml", format!("{HEADER}{db}"));
    project
}

#[track_caller]
fn inspect(project: &Project, line: &str) -> Run {
    project.devloop(&format!("inspect {line}"))
}

#[test]
fn each_list_has_skaffolds_form() {
    let project = shop();
    let deployment =
        |metadata| json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata});
    let a = deployment(json!({"name": "a"}));
    let b = deployment(json!({"name": "b", "namespace": "own"}));
    project.write("out.yaml", format!("{a}\n---\n{b}\n---\nkind: Other\n"));
    let (root, db) = (
        project.path("skaffold.yaml"),
        project.path("db/skaffold.yaml"),
    );
    let shop = json!({"name": "shop", "path": root, "isRoot": true});
    let namespaces = |usual: &str| json!({"resourceToInfoMap": {"apps/v1, Kind=Deployment": [{"name": "a", "namespace": usual}, {"name": "b", "namespace": "own"}]}});
    let builds = |kind: &str| json!({"build_envs": [{"type": "local", "path": db}, {"type": kind, "path": root, "module": "shop"}]});
    let cases = [
        ("modules list", json!({"modules": [shop]})),
        (
            "-f skaffold.yaml modules list -a --format json",
            json!({"modules": [{"name": "__config_0", "path": db}, shop]}),
        ),
        (
            "profiles list -m shop",
            json!({"profiles": [{"name": "cloud", "path": root, "module": "shop"}]}),
        ),
        ("profiles list --build-env local", json!({"profiles": []})),
        ("build-env list", builds("local")),
        ("build-env list --profile cloud", builds("googleCloudBuild")),
        (
            "tests list",
            json!({"tests": [
                {"testType": "structure-test", "structureTest": project.path("db/t.yaml"), "structureTestArgs": null},
                {"testType": "custom-test", "Command": "make", "TimeoutSeconds": 0, "Dependencies": {"Command": "", "Paths": ["src"], "Ignore": null}},
            ]}),
        ),
        ("namespaces list out.yaml", namespaces("till")),
        ("namespaces list out.yaml -p cloud", namespaces("sky")),
        (
            "executionModes list",
            json!({"verifyExecutionModes": {"smoke": "local"}, "customActionsExecutionModes": {"seed": "kubernetesCluster"}}),
        ),
        (
            "jobManifestPaths list",
            json!({"verifyJobManifestPaths": {}, "customActionJobManifestPaths": {"seed": "job.yaml"}}),
        ),
    ];
    for (line, expected) in cases {
        let printed = inspect(&project, line).succeeds().stdout;
        assert_eq!(printed, format!("{expected}\n"), "{line}");
    }
}

#[test]
fn a_failure_has_a_code_and_changes_no_file() {
    let project = shop();
    project
        .write("broken.yaml", format!("{HEADER}biuld: {{}}\n"))
        .write("lost.yaml", format!("{HEADER}requires: [{{path: gone}}]\n"))
        .write("bad.json", r#"{"dependencies": [{"pth": "x"}]}"#);
    let files = || ["skaffold.yaml", "db/skaffold.yaml"].map(|it| project.read(it));
    let before = files();
    let cases = [
        ("modules list -f none.yaml", "CONFIG_FILE_NOT_FOUND_ERR"),
        ("modules list -f broken.yaml", "CONFIG_FILE_PARSING_ERR"),
        (
            "modules list -f lost.yaml",
            "CONFIG_DEPENDENCY_NOT_FOUND_ERR",
        ),
        ("tests list -m none", "CONFIG_BAD_FILTER_ERR"),
        ("tests list -p none", "CONFIG_PROFILES_NOT_FOUND_ERR"),
        (
            "build-env add googleCloudBuild -p cloud",
            "INSPECT_BUILD_ENV_ALREADY_EXISTS_ERR",
        ),
        (
            "build-env modify googleCloudBuild",
            "INSPECT_BUILD_ENV_INCORRECT_TYPE_ERR",
        ),
        (
            "build-env modify googleCloudBuild -p none",
            "INSPECT_PROFILE_NOT_FOUND_ERR",
        ),
        ("config-dependencies add bad.json", "INSPECT_UNKNOWN_ERR"),
        ("jobManifestPaths modify broken.yaml", "INSPECT_UNKNOWN_ERR"),
    ];
    for (line, code) in cases {
        let answer = inspect(&project, line).exits(1).json();
        assert_eq!(answer["errorCode"], code, "{line}: {answer}");
    }
    inspect(&project, "build-env modify googleCloudBuild --strict=false").succeeds();
    assert_eq!(files(), before);
}

#[test]
fn an_edit_changes_only_its_own_lines() {
    let mut project = shop();
    project.env("SKAFFOLD_NAMESPACE", "exported");
    let as_on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let mut expected = project.read("skaffold.yaml");
    project.write("skaffold.yaml", as_on_windows(&expected));
    project.write(
        "more.json",
        r#"{"dependencies": [{"path": "db", "configs": ["db"]}]}"#,
    );
    let cases = [
        (
            "build-env modify googleCloudBuild -p cloud --projectId 42 --concurrency -1 --diskSizeGb 9",
            vec![("one # billed\n", "\"42\" # billed\n        diskSizeGb: 9\n")],
        ),
        (
            "build-env add cluster --randomPullSecret --dockerConfigPath a.json",
            vec![
                ("  local:\n    push: false # stays", "  # stays"),
                (
                    "'web'} ]\n",
                    "'web'} ]\n  cluster:\n    dockerConfig:\n      path: a.json\n    randomPullSecret: true\n",
                ),
            ],
        ),
        (
            "build-env add cluster -p near",
            vec![
                (
                    "sky]}}}\n",
                    "sky]}}}\n  - name: near\n    build:\n      cluster: {}\n",
                ),
                (
                    "first\n",
                    "first\n    activeProfiles:\n      - name: near\n        activatedBy:\n          - near\n",
                ),
            ],
        ),
        (
            "config-dependencies add more.json",
            vec![(
                "  - near\n",
                "  - near\n  - path: db\n    configs:\n      - db\n",
            )],
        ),
    ];
    for (line, changes) in cases {
        assert_eq!(inspect(&project, line).succeeds().stdout, "");
        for (old, new) in changes {
            expected = expected.replacen(old, new, 1);
        }
        assert_eq!(project.read("skaffold.yaml"), as_on_windows(&expected));
    }
    let required = project.read("db/skaffold.yaml");
    assert!(required.ends_with("profiles:\n  - name: near\n    build:\n      cluster: {}\n"));
}

#[test]
fn job_paths_are_replaced_in_a_flattened_config() {
    let project = shop();
    let paths = json!({"verifyJobManifestPaths": {"smoke": "/a.yaml"}, "customActionJobManifestPaths": {"seed": "/b.yaml"}});
    project.write("paths.json", paths.to_string());
    inspect(
        &project,
        "jobManifestPaths modify paths.json --output flat.yaml",
    )
    .succeeds();
    assert_eq!(
        inspect(&project, "jobManifestPaths list -f flat.yaml").json(),
        paths
    );
    assert!(!project.read("flat.yaml").contains("requires"));
}
