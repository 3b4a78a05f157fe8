//! Projects that build images on the Docker engine, from busybox alone, so nothing is pulled.

use std::time::SystemTime;

use serde_json::{Value, json};

use crate::support::{Docker, Exec, Project, eventually, find_tool, tool};

/// Times the builder: the outermost `docker` or `docker-buildx` that is told to build.
const WRAPPER: &str = r#"#!/bin/sh
case " $BUILD_IS_TIMED $* " in
  *" timed "*) ;;
  *" build "*)
    echo >"$HOME/build-started"
    BUILD_IS_TIMED=timed "REAL" "$@"
    status=$?
    echo >"$HOME/build-ended"
    exit $status ;;
esac
exec "REAL" "$@"
"#;

/// Says what is missing, if anything.
pub fn can_build() -> bool {
    let has_programs = ["docker", "docker-buildx", "busybox"]
        .iter()
        .all(|name| find_tool(name).is_some());
    let can = has_programs && tool("docker").arg("info").run().code == Some(0);
    if !can {
        eprintln!("Skipped: this needs a Docker engine, docker-buildx and a static busybox.");
    }
    can
}

/// From now on [`last_build`] can tell when the builder ran.
pub fn time_builds(project: &mut Project) {
    for name in ["docker", "docker-buildx"] {
        let real = find_tool(name).unwrap();
        project.write_script(
            &format!("../home/bin/{name}"),
            WRAPPER.replace("REAL", real.to_str().unwrap()),
        );
    }
    project.put_first_on_path(&project.home.join("bin"));
    // devloop starts Docker's plugin by itself.
    let plugin = project.home.join(".docker/cli-plugins/docker-buildx");
    fs_err::remove_file(&plugin).unwrap();
    fs_err::copy(project.home.join("bin/docker-buildx"), plugin).unwrap();
}

pub fn last_build(project: &Project) -> [SystemTime; 2] {
    ["build-started", "build-ended"].map(|name| {
        fs_err::metadata(project.home.join(name))
            .unwrap()
            .modified()
            .unwrap()
    })
}

/// Writes a build context in `folder`, and gives its artifact.
pub fn write_artifact(project: &Project, folder: &str) -> Value {
    project.write(
        &format!("{folder}/Dockerfile"),
        format!("FROM {}\nCOPY . /app\n", Docker::base_image()),
    );
    for number in 0..20 {
        project.write(
            &format!("{folder}/src/{number}.txt"),
            format!("{folder} {number}\n").repeat(200),
        );
    }
    json!({"image": format!("@ID@-{folder}"), "context": folder})
}

/// Writes the config, and commits everything, since the default tag comes from git.
pub fn write_config(project: &Project, artifacts: &[Value], manifests: &[&str]) {
    let config = json!({
        "apiVersion": "skaffold/v4beta11",
        "kind": "Config",
        "build": {"artifacts": artifacts, "local": {"push": false, "useBuildkit": true, "concurrency": 0}},
        "manifests": {"rawYaml": manifests},
    });
    project.write("skaffold.yaml", crate::fixtures::yaml(&[config]));
    for arguments in ["init", "add .", "commit -m start"] {
        project.git(arguments);
    }
}

/// A custom build that leaves a file to show that it has begun, since its output is held back.
pub const ENDLESS_BUILD: &str = r#"touch "$HOME/building"; exec sleep 600"#;

pub fn wait_for_endless_build(project: &Project) {
    eventually("the build to begin", || {
        project.home.join("building").exists()
    });
}
