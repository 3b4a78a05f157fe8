//! A seeded series of edits and pod kills, after which each container must equal a fresh build.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use super::Dev;
use crate::observe::world::{World, pods, write_services};
use crate::support::{Exec, Project};

/// Each runs as a user who owns none of the files.
pub const INTERPRETED: &str = r#"
ARG BASE_IMAGE
FROM $BASE_IMAGE
COPY site /app/site
COPY --chown=7:8 site /app/owned
USER 1000
CMD ["httpd", "-f", "-p", "8080", "-h", "/app/site"]
"#;

/// The running program's own file changes with every edit.
pub const COMPILED: &str = r#"
ARG BASE_IMAGE
FROM $BASE_IMAGE AS build
COPY site /out/app/site
RUN cd /out/app && mkdir ../bin && cp /bin/busybox ../bin/ \
    && { cat /bin/busybox; find site -type f | sort | xargs cat; } >httpd && chmod 755 httpd \
    && cp -a site owned && chown -R 7:8 owned
FROM scratch
COPY --from=build /out /
USER 1000
ENTRYPOINT ["/app/httpd", "-f", "-p", "8080", "-h", "/app/site"]
"#;

const DESCRIBE: &str = "/bin/busybox sh -c 'b=/bin/busybox; \
    $b find /app | $b sort | $b xargs $b stat -c \"%N %F %a %u:%g\"; \
    $b find /app -type f | $b sort | $b xargs $b md5sum'";
const NAMES: [&str; 6] = ["a", "b", "a/b", "a/b/c", "b/c", "c"];

/// Returns the output of `dev`, which must not have rolled anything out.
pub fn run(project: World, dockerfile: &str, seed: u64, steps: usize) -> String {
    write_services(&project, &["web"], "", "");
    project.write("web/Dockerfile", dockerfile);
    project.write("web/site/a/b", "b").write("web/site/c", "c");
    project.edit("k8s/web.yaml", "replicas: 1", "replicas: 2");
    let mut dev = Dev::start(project, "--live");
    let mut random = fastrand::Rng::with_seed(seed);
    // Every kind of step comes once before any comes again.
    let mut kinds = [0, 1, 2, 3, 4, 5, 6];
    random.shuffle(&mut kinds);
    for (step, kind) in kinds.into_iter().cycle().take(steps).enumerate() {
        change(&dev.project, kind, &mut random);
        if random.u8(..4) > 0 {
            dev.settle();
        }
        if step == steps / 2 {
            compare(&mut dev);
        }
    }
    compare(&mut dev);
    dev.running
        .stop()
        .succeeds()
        .never_says("Rolling out")
        .output
}

fn change(project: &Project, kind: u8, random: &mut fastrand::Rng) {
    let site = project.path("web/site");
    let found = walkdir::WalkDir::new(&site)
        .min_depth(1)
        .sort_by_file_name();
    let mut present = Vec::from_iter(found.into_iter().map(|it| it.unwrap().into_path()));
    let files = present.iter().filter(|it| it.is_file() && !it.is_symlink());
    let file = random.choice(Vec::from_iter(files.cloned())).unwrap();
    present.retain(|path| !path.ends_with("index.html"));
    let (any, text) = (random.choice(present), random.u32(100..999).to_string());
    // Takes the place of whatever is there, or in the way.
    let mut free_name = || {
        let path = site.join(random.choice(NAMES).unwrap());
        for part in path
            .ancestors()
            .filter(|it| it.is_file() || it.is_symlink())
        {
            fs_err::remove_file(part).unwrap();
        }
        let _ = fs_err::remove_dir_all(&path);
        fs_err::create_dir_all(path.parent().unwrap()).unwrap();
        path
    };
    match (kind, any) {
        (0, _) => fs_err::write(file, text).unwrap(),
        (1, _) => {
            let mode = if text.as_str() < "500" { 0o755 } else { 0o664 };
            fs_err::set_permissions(file, Permissions::from_mode(mode)).unwrap();
        }
        (2, _) => fs_err::os::unix::fs::symlink(format!("to-{text}"), free_name()).unwrap(),
        (3, Some(any)) => fs_err::rename(any, site.join(format!("moved-{text}"))).unwrap(),
        (4, Some(any)) => drop(project.remove(any.to_str().unwrap())),
        (5, _) => {
            let pod = random.choice(pods(project, "web")).unwrap();
            (project.kubectl(&format!("delete pod {pod} --wait=false"))).succeeds();
            (project.kubectl("rollout status deployment/web")).succeeds();
        }
        _ => fs_err::write(free_name(), text).unwrap(),
    }
}

#[track_caller]
fn compare(dev: &mut Dev) {
    dev.settle();
    let project = &dev.project;
    let docker = |arguments: &str| project.program("docker", arguments).run().succeeds();
    docker("build --no-cache -t @ID@-fresh --build-arg BASE_IMAGE web");
    let fresh = docker(&format!(
        "run --rm --network=none --entrypoint= @ID@-fresh {DESCRIBE}"
    ));
    assert!(fresh.stdout.contains("/app/owned/index.html"));
    let pods = pods(project, "web");
    assert_eq!(pods.len(), 2);
    for pod in pods {
        let live = project.kubectl(&format!("exec {pod} -- {DESCRIBE}"));
        assert_eq!(live.succeeds().stdout, fresh.stdout, "{pod}");
    }
}
