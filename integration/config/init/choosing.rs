//! Which of a repository's manifests, kustomizations and charts `init` deploys.

use super::*;

const CHART: &str = "{apiVersion: v2, name: shop, version: 1.0.0}";
const FROM: &str = "FROM scratch";

/// Every path that the config deploys, sorted.
#[track_caller]
fn deployed(project: &Project, flags: &str) -> Vec<String> {
    let (config, _) = proposed(project, flags);
    let list = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let releases = list(&config["deploy"]["helm"]["releases"]);
    let all = [
        list(&config["manifests"]["rawYaml"]),
        list(&config["manifests"]["kustomize"]["paths"]),
        releases.iter().map(|it| it["chartPath"].clone()).collect(),
    ];
    let paths = all.iter().flatten().map(|it| it.as_str().unwrap().into());
    let mut paths: Vec<_> = paths.collect();
    paths.sort();
    paths
}

fn write_overlays(project: &Project, folder: &str, name: &str, overlays: &[&str]) {
    project
        .write(&format!("{folder}/base/app.yaml"), deployment(name, name))
        .write(
            &format!("{folder}/base/kustomization.yaml"),
            "resources: [app.yaml]",
        );
    for overlay in overlays {
        project.write(
            &format!("{folder}/{overlay}/kustomization.yaml"),
            format!("{{namePrefix: {overlay}-, resources: [../base]}}"),
        );
    }
}

#[test]
fn one_overlay_is_deployed_and_never_production_beside_a_base() {
    let cases: [(&[&str], &str); 5] = [
        (&["ci", "development", "prod"], "k8s/development"),
        (&["default", "prod"], "k8s/default"),
        (&["cloud", "prod"], "k8s/cloud"),
        (&["prod", "staging"], "k8s/base"),
        (&["blue", "green"], "k8s/base"),
    ];
    for (overlays, expected) in cases {
        let project = project_of(&[("web/Dockerfile", FROM)]);
        write_overlays(&project, "k8s", "web", overlays);
        assert_eq!(deployed(&project, ""), [expected], "{overlays:?}");
    }
}

#[test]
fn each_service_gets_its_own_overlay_and_what_it_needs() {
    let project = project_of(&[("web/Dockerfile", FROM), ("api/Dockerfile", FROM)]);
    write_overlays(&project, "web/k8s", "web", &["dev", "staging"]);
    write_overlays(&project, "api/k8s", "api", &["dev", "staging"]);
    let reads_settings = "          envFrom: [{configMapRef: {name: settings}}]\n";
    project.write(
        "api/k8s/base/app.yaml",
        deployment("api", "api") + reads_settings,
    );
    write_objects(&project, &["shared/settings", "other/unused"]);
    let everything = deployment("web", "web") + "---\n" + &deployment("api", "api");
    project.write("release/all-in-one.yaml", everything);

    assert_eq!(
        deployed(&project, ""),
        ["api/k8s/dev", "shared/settings.yaml", "web/k8s/dev"]
    );
    assert_eq!(
        deployed(&project, "--default-kustomization staging"),
        ["api/k8s/staging", "shared/settings.yaml", "web/k8s/staging"]
    );
    assert_eq!(deployed(&project, "--from ./web/"), ["web/k8s/dev"]);
    assert_eq!(
        deployed(&project, "--from release/all-in-one.yaml --from shared"),
        ["release/all-in-one.yaml", "shared/settings.yaml"]
    );
    let (_, run) = proposed(&project, "");
    run.says_in_order(&[
        "api/k8s/dev",
        "it is for development",
        "the others need its ConfigMap",
        "Passed over",
        "api/k8s/base, web/k8s/base: a base",
        "other/unused.yaml: not used",
        "--from PATH",
    ]);
    project
        .devloop("init --from wbe")
        .exits(102)
        .says("there is no wbe");
    (project
        .devloop("init --default-kustomization web/k8s/stagin")
        .exits(1))
    .says("did you mean `web/k8s/staging`");
}

#[test]
fn one_chart_stands_for_its_subcharts_tests_and_rendered_copy() {
    let template = deployment("web", "{{ .Values.repository }}:1");
    let rendered =
        "# Source: shop/templates/web.yaml\n".to_owned() + &deployment("shop-web", "shop/web");
    let project = project_of(&[
        ("web/Dockerfile", FROM),
        ("api/Dockerfile", FROM),
        (
            "helm/shop/Chart.yaml",
            "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: api, version: 1.0.0, repository: 'file://../api'}]}",
        ),
        ("helm/shop/values.yaml", "repository: elsewhere"),
        ("helm/shop/values-dev.yaml", "repository: shop/web"),
        ("helm/shop/templates/web.yaml", &template),
        ("helm/api/Chart.yaml", &CHART.replace("shop", "api")),
        (
            "helm/api/templates/api.yaml",
            &deployment("api", "shop/api"),
        ),
        (
            "helm/api/charts/inner/Chart.yaml",
            &CHART.replace("shop", "inner"),
        ),
        ("tests/chart/Chart.yaml", CHART),
        ("k8s/web.yaml", &rendered),
    ]);
    let (config, _) = proposed(&project, "");
    let release = "{name: shop, chartPath: helm/shop, valuesFiles: [helm/shop/values-dev.yaml]}";
    assert_eq!(
        config["deploy"],
        yaml(&format!("helm: {{releases: [{release}]}}"))
    );
    assert_eq!(config["manifests"], Value::Null);
    assert_eq!(config["build"]["artifacts"][0]["image"], "shop/api");
    assert_eq!(config["build"]["artifacts"][1]["image"], "shop/web");
}

#[test]
fn a_folder_of_manifests_beats_its_bundle_and_leaves_add_ons() {
    let project = project_of(&[("web/Dockerfile", FROM)]);
    let (web, cache) = (deployment("web", "web"), deployment("cache", "redis"));
    project
        .write("k8s/web/web.yaml", &web)
        .write("k8s/worker/worker.yaml", deployment("worker", "web"))
        .write("k8s/cache/cache.yaml", &cache)
        .write(
            "k8s/monitoring/agent.yaml",
            deployment("agent", "example.com/agent:1"),
        )
        .write("everything/all-in-one.yaml", format!("{web}---\n{cache}"))
        .write(
            "catalog-info.yaml",
            "{apiVersion: backstage.io/v1, kind: Component, metadata: {name: a}}",
        );
    write_objects(
        &project,
        &[
            "k8s/a/b",
            "k8s/a/c",
            "k8s/a/d",
            "k8s/a/e",
            "everything/extra",
        ],
    );
    assert_eq!(
        deployed(&project, ""),
        [
            "k8s/a/*.yaml",
            "k8s/cache/cache.yaml",
            "k8s/web/web.yaml",
            "k8s/worker/worker.yaml"
        ]
    );
}

#[test]
fn a_set_gains_nothing_by_a_second_registry_or_by_hiding_its_objects() {
    let remote = "{apiVersion: v2, name: a, version: 1.0.0, dependencies: [{repository: 'http://127.0.0.1:1'}]}";
    let project = project_of(&[
        ("web/Dockerfile", FROM),
        ("deploy/secure/a.yaml", &deployment("web", "one/web")),
        ("deploy/secure/b.yaml", &deployment("front", "two/web")),
        ("charts/a/Chart.yaml", remote),
    ]);
    write_overlays(&project, "deploy", "web", &["dev"]);
    assert_eq!(deployed(&project, ""), ["deploy/dev"]);
}

#[test]
fn of_alternatives_in_one_folder_one_is_taken() {
    let project = project_of(&[
        ("k8s/web.yaml", &deployment("web", "web")),
        ("k8s/web-arm.yaml", &deployment("web", "web:arm")),
        ("k8s/web-prod.yaml", &deployment("web-live", "web")),
    ]);
    write_objects(&project, &["k8s/settings", "k8s/ingress-prod"]);
    assert_eq!(
        deployed(&project, ""),
        ["k8s/settings.yaml", "k8s/web.yaml"]
    );
}

#[test]
fn examples_and_ignored_folders_count_only_when_there_is_nothing_else() {
    let project = project_of(&[(".gitignore", "out/\r\n")]);
    let places = ["k8s", "examples/a/k8s", "examples/b/k8s", "out"];
    for (index, folder) in places.iter().enumerate() {
        let name = format!("app{index}");
        project.write(&format!("{folder}/app.yaml"), deployment(&name, &name));
    }
    for folder in places {
        assert_eq!(deployed(&project, ""), [format!("{folder}/app.yaml")]);
        project.remove(&format!("{folder}/app.yaml"));
    }
}

#[test]
fn a_committed_file_counts_even_if_gitignore_matches_it() {
    let project = project_of(&[
        (".gitignore", "web\n"),
        ("web/k8s/web.yaml", &deployment("web", "web")),
        ("k8s/api.yaml", &deployment("api", "api")),
    ]);
    project.git("init");
    assert_eq!(deployed(&project, ""), ["k8s/api.yaml"]);
    project.git("add --force web");
    assert_eq!(deployed(&project, ""), ["k8s/api.yaml", "web/k8s/web.yaml"]);
}

#[test]
fn a_template_is_no_manifest_but_a_script_in_one_is_fine() {
    let images = [
        "${IMAGE}",
        "$REGISTRY/web",
        "{{ image }}",
        "'{{ .Image }}'",
        "<your-image>",
    ];
    let project = Project::new();
    for (index, image) in images.iter().enumerate() {
        project.write(&format!("k8s/t{index}.yaml"), deployment("web", image));
    }
    project.write("k8s/web.example.yaml", deployment("web", "web"));
    (project.devloop("init").exits(102))
        .says("placeholders in k8s/t0.yaml, k8s/t1.yaml, k8s/t2.yaml and 3 more");
    let script = "          args: ['echo ${HOME} {{x}}']\n";
    project.write("k8s/job.yaml", deployment("job", "busybox") + script);
    assert_eq!(deployed(&project, ""), ["k8s/job.yaml"]);
}

#[test]
fn one_broken_service_stays_in_the_config_and_is_named() {
    let project = project_of(&[
        ("web/Dockerfile", FROM),
        ("api/Dockerfile", FROM),
        ("k8s/web.yaml", &deployment("web", "web")),
        (
            "k8s/api.yaml",
            &(deployment("api", "api") + "   ports: [\n"),
        ),
    ]);
    (project.devloop("init").succeeds()).says_in_order(&["k8s/api.yaml:11", "does not render"]);
    project.write("k8s/api.yaml", deployment("api", "api"));
    let objects = project.devloop("render --offline --digest-source=tag --tag one");
    objects
        .succeeds()
        .says("image: api:one")
        .says("image: web:one");
}

#[test]
fn an_overlay_that_does_not_render_gives_way_and_says_why() {
    let project = project_of(&[("web/Dockerfile", FROM)]);
    write_overlays(&project, "k8s", "web", &["prod"]);
    project.write(
        "k8s/dev/kustomization.yaml",
        "{resources: [../base], secretGenerator: [{name: keys, envs: [../../keys.env]}]}",
    );
    let (config, run) = proposed(&project, "");
    assert_eq!(config["manifests"], yaml("kustomize: {paths: [k8s/base]}"));
    run.says("keys.env").says("so k8s/dev is passed over");

    project.write("keys.env", "KEY=hunter2");
    project.devloop("init").succeeds().never_says("hunter2");
    assert_eq!(rendered(&project, "--digest-source=none").len(), 2);
}

#[test]
fn nothing_is_downloaded_to_make_the_choice() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    let dependency = format!("dependencies: [{{name: db, version: 1.0.0, repository: '{url}'}}]}}");
    let project = project_of(&[
        ("web/Dockerfile", FROM),
        ("api/Dockerfile", FROM),
        (
            "chart/Chart.yaml",
            &CHART.replace('}', &format!(", {dependency}")),
        ),
        (
            "chart/values.yaml",
            "image: {registry: example.com, repository: api}",
        ),
        (
            "k8s/kustomization.yaml",
            &format!("resources: [web.yaml, '{url}/a.yaml']"),
        ),
        ("k8s/web.yaml", &deployment("web", "web")),
    ]);
    let (config, run) = proposed(&project, "");
    run.says("chart was not rendered")
        .says("k8s was not rendered");
    assert_eq!(config["build"]["artifacts"][0]["image"], "example.com/api");
    assert_eq!(config["build"]["artifacts"][1]["image"], "web");
    assert!(server.accept().is_err());
}

#[test]
fn what_a_cluster_would_lack_is_named() {
    let rest =
        "          imagePullPolicy: Always\n          envFrom: [{secretRef: {name: keys}}]\n";
    let project = project_of(&[
        ("Dockerfile", FROM),
        ("web.yaml", &(deployment("web", "web") + rest)),
    ]);
    (project.devloop("init").succeeds())
        .says("it needs Secret/keys")
        .says("imagePullPolicy: Always");
}

#[test]
fn on_a_terminal_one_of_equal_forms_is_asked_for() {
    let project = project_of(&[("web/Dockerfile", FROM)]);
    write_overlays(&project, "k8s", "web", &["blue", "green"]);
    assert_eq!(on_a_terminal(&project, "k8s/g\n\n").0, Some(0));
    assert_eq!(rendered(&project, "--digest-source=none"), ["green-web"]);
}

#[test]
fn odd_names_and_link_loops_are_no_obstacle() {
    use std::os::unix::ffi::OsStrExt;

    let odd = "k8s [a]: #b/caf\u{e9} *.yaml";
    let project = project_of(&[(odd, &deployment("web", "web").replace('\n', "\r\n"))]);
    project.write("{{name}}/k8s/a.yaml", deployment("other", "other"));
    std::os::unix::fs::symlink(".", project.path("loop")).unwrap();
    std::os::unix::fs::symlink("self.yaml", project.path("self.yaml")).unwrap();
    nix::unistd::mkfifo(&project.path("pipe.yaml"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    // Some file systems refuse this name.
    let _ = std::fs::write(
        project.dir.join(std::ffi::OsStr::from_bytes(b"\xff.yaml")),
        "",
    );
    project.devloop("init").succeeds();
    assert_eq!(rendered(&project, ""), ["web"]);
}
