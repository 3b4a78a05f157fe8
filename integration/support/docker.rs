//! The machine's Docker engine, a base image that needs no pull, and a registry on loopback.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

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
        let arguments = [
            "run",
            "--rm",
            "--network=none",
            "--entrypoint=sh",
            image,
            "-c",
            script,
        ];
        let printed = docker(&arguments).succeeds().stdout;
        if !printed.is_empty() {
            return printed;
        }
        // A busy engine can lose the output of a container that ends at once.
        docker(&arguments).succeeds().stdout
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
    /// Such as `127.0.0.1:40123`. Docker checks no certificate on loopback.
    pub host: String,
    _server: Running,
    folder: tempfile::TempDir,
}

impl Registry {
    pub const USER: &str = "dev";
    pub const PASSWORD: &str = "sesame";
    /// [`Self::USER`] and [`Self::PASSWORD`], as a line of an htpasswd file.
    const USERS: &str = "dev:$2b$04$abcdefghijklmnopqrstuuinwY/tkBVrn3xrxQI/TgnMHhkvl85RW\n";

    pub fn start() -> Self {
        Self::serve(false, None)
    }

    /// Open only to [`Self::USER`].
    pub fn with_login() -> Self {
        Self::serve(true, None)
    }

    /// The same over TLS. The certificate is for `127.0.0.1`, and for these hosts or addresses.
    pub fn with_tls_and_login(other_names: &[&str]) -> Self {
        Self::serve(true, Some(other_names))
    }

    /// The authority that signed the certificate, in PEM.
    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.crt")
    }

    /// Whether it has stored nothing at all, not even a folder.
    pub fn is_empty(&self) -> bool {
        !self.folder.path().join("data").exists()
    }

    /// Runs `docker login`, in a project that has a [`Docker`].
    pub fn log_in(&self, project: &Project) {
        let (user, password) = (Self::USER, Self::PASSWORD);
        let arguments = format!("login -u {user} -p {password} {}", self.host);
        project.program("docker", &arguments).run().succeeds();
    }

    fn serve(needs_login: bool, tls_names: Option<&[&str]>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config_file = folder.path().join("config.yml");
        let mut config = json!({
            "version": "0.1",
            "log": {"accesslog": {"disabled": true}},
            "storage": {"filesystem": {"rootdirectory": folder.path().join("data")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if needs_login {
            let users_file = folder.path().join("users");
            fs_err::write(&users_file, Self::USERS).unwrap();
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": users_file}});
        }
        if let Some(names) = tls_names {
            config["http"]["tls"] = write_certificates(folder.path(), names);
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
            .and_then(|rest| rest.split(['"', ',']).next());
        Self {
            host: host.unwrap().to_owned(),
            _server: server,
            folder,
        }
    }
}

/// Gives the registry's `tls` settings.
fn write_certificates(folder: &Path, other_names: &[&str]) -> Value {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let name = &mut authority.distinguished_name;
    name.push(DnType::CommonName, "registry authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let names = other_names.iter().chain(&["127.0.0.1"]);
    let server = CertificateParams::new(Vec::from_iter(names.map(|name| name.to_string())));
    let key = KeyPair::generate().unwrap();
    let certificate = server.unwrap().signed_by(&key, &authority).unwrap();
    let write = |name: &str, text: String| {
        let file = folder.join(name);
        fs_err::write(&file, text).unwrap();
        file
    };
    write("ca.crt", authority.pem());
    json!({
        "certificate": write("server.crt", certificate.pem()),
        "key": write("server.key", key.serialize_pem()),
    })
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
