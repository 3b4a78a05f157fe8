//! The machine's Docker engine, a base image that needs no pull, and a registry on loopback.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use serde_json::Value;

use super::{Exec, Project, Run, Running, find_tool, tool};

const BASE_IMAGE: &str = "devloop-test-base:1";
const MAKE_BASE_IMAGE: &str = r#"
    mkdir bin etc tmp && chmod 1777 tmp && chmod 755 .
    cp "$(command -v busybox)" bin/busybox
    for name in $(busybox --list); do [ -e "bin/$name" ] || ln -s busybox "bin/$name"; done
    tar --owner=0 --group=0 -c . | docker import -c 'ENV PATH=/bin' -c 'CMD ["sh"]' - "$0""#;

/// Lets a project use the engine and buildx. When dropped, it removes every container and image
/// whose name holds the project's id: put `@ID@` in the names of artifacts.
pub struct Docker {
    id: String,
}

impl Docker {
    /// `$BASE_IMAGE` names [`Self::base_image`] in the project's commands.
    pub fn for_project(project: &mut Project) -> Self {
        let plugins = project.home.join(".docker/cli-plugins");
        fs_err::create_dir_all(&plugins).unwrap();
        let buildx = find_buildx().expect("buildx is missing: run the tests with integration/test");
        fs_err::os::unix::fs::symlink(buildx, plugins.join("docker-buildx")).unwrap();
        project.env("DOCKER_CONFIG", project.home.join(".docker"));
        project.env("DOCKER_HOST", engine_address());
        project.env("BASE_IMAGE", Self::base_image());
        Self {
            id: project.id.clone(),
        }
    }

    /// BusyBox and nothing else. It is made once and stays, as other runs may be using it.
    pub fn base_image() -> &'static str {
        static MADE: OnceLock<()> = OnceLock::new();
        MADE.get_or_init(|| {
            if docker(&["image", "inspect", BASE_IMAGE]).code != Some(0) {
                let root = tempfile::tempdir().unwrap();
                tool("sh")
                    .args(["-ec", MAKE_BASE_IMAGE, BASE_IMAGE])
                    .current_dir(&root)
                    .run()
                    .succeeds();
            }
        });
        BASE_IMAGE
    }

    /// What a line of shell prints in a container of the image.
    #[track_caller]
    pub fn output_of(&self, image: &str, script: &str) -> String {
        docker(&[
            "run",
            "--rm",
            "--network=none",
            "--entrypoint=sh",
            image,
            "-c",
            script,
        ])
        .succeeds()
        .stdout
    }

    #[track_caller]
    pub fn inspect(&self, image: &str) -> Value {
        docker(&["image", "inspect", image]).succeeds().json()[0].take()
    }

    /// The ids of containers whose name or image holds the project's id.
    pub fn containers(&self) -> Vec<String> {
        self.listed(&[
            "ps",
            "--all",
            "--no-trunc",
            "--format={{.ID}} {{.Names}} {{.Image}}",
        ])
    }

    pub fn remove_images(&self) {
        for name in self.listed(&["images", "--format={{.Repository}}:{{.Tag}} {{.ID}}"]) {
            docker(&["rmi", "--force", &name]);
        }
        // What is left has lost its tag to a newer image, and is known only by its digest.
        for id in self.listed(&["images", "--format={{.ID}} {{.Repository}}"]) {
            docker(&["rmi", &id]);
        }
    }

    /// The first word of each line that holds the project's id.
    fn listed(&self, arguments: &[&str]) -> Vec<String> {
        let printed = docker(arguments).stdout;
        let ours = printed
            .lines()
            .filter(|line| line.contains(&self.id) && !line.contains(":<none>"));
        ours.filter_map(|line| line.split(' ').next())
            .map(str::to_owned)
            .collect()
    }
}

impl Drop for Docker {
    fn drop(&mut self) {
        for container in self.containers() {
            docker(&["rm", "--force", "--volumes", &container]);
        }
        self.remove_images();
    }
}

/// A real registry that lasts as long as this value.
pub struct Registry {
    /// Such as `127.0.0.1:40123`. Docker needs no certificate for loopback.
    pub host: String,
    _server: Running,
    _folder: tempfile::TempDir,
}

impl Registry {
    pub fn start() -> Self {
        Self::serve(None)
    }

    /// Open only to the users in these lines of an htpasswd file.
    pub fn with_users(htpasswd: &str) -> Self {
        Self::serve(Some(htpasswd))
    }

    fn serve(users: Option<&str>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (config_file, users_file) = (
            folder.path().join("config.yml"),
            folder.path().join("users"),
        );
        let mut config = serde_json::json!({
            "version": "0.1",
            "log": {"accesslog": {"disabled": true}},
            "storage": {"filesystem": {"rootdirectory": folder.path().join("data")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if let Some(users) = users {
            fs_err::write(&users_file, users).unwrap();
            config["auth"] = serde_json::json!({"htpasswd": {"realm": "test", "path": users_file}});
        }
        fs_err::write(&config_file, config.to_string()).unwrap();
        let mut server = tool("docker-registry")
            .arg("serve")
            .arg(config_file)
            .start();
        let line = server.wait_for("listening on ");
        let host = line
            .split("listening on ")
            .nth(1)
            .and_then(|rest| rest.split('"').next());
        Self {
            host: host.unwrap().to_owned(),
            _server: server,
            _folder: folder,
        }
    }
}

fn docker(arguments: &[&str]) -> Run {
    tool("docker").args(arguments).run()
}

/// The project's home has none of the user's Docker contexts.
fn engine_address() -> &'static str {
    static ADDRESS: OnceLock<String> = OnceLock::new();
    ADDRESS.get_or_init(|| {
        docker(&["context", "inspect", "--format={{.Endpoints.docker.Host}}"])
            .succeeds()
            .stdout
            .trim()
            .to_owned()
    })
}

fn find_buildx() -> Option<PathBuf> {
    find_tool("docker-buildx").or_else(|| {
        let listed = docker(&[
            "info",
            "--format={{range .ClientInfo.Plugins}}{{println .Path}}{{end}}",
        ])
        .stdout;
        listed
            .lines()
            .map(Path::new)
            .find(|path| path.ends_with("docker-buildx"))
            .map(Path::to_owned)
    })
}
