//! Finds the credentials that Docker, or else Podman, would use for a registry.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use docker_credential::DockerCredential;
use oci_client::secrets::RegistryAuth;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::engine_address::{config_folder, variable};
use crate::build::image_config::or_default;
use crate::error::{Error, Result};
use crate::location::shown;
use crate::program::Program;

/// What a helper gives as the user's name when the secret is an identity token.
const TOKEN_MARK: &str = "<token>";
/// The user name that goes with an identity token at Azure, the registry that hands them out.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Helpers {
    #[serde(deserialize_with = "or_default")]
    cred_helpers: HashMap<String, String>,
    #[serde(deserialize_with = "or_default")]
    creds_store: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Answer {
    username: String,
    secret: String,
}

/// Where `podman login` has stored what applies to one repository.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum PodmanLogin {
    /// The user and password, in base64.
    Stored(String),
    Helper(String),
}

impl PodmanLogin {
    /// A login may be for a whole registry or for a path in it. The longest match applies.
    pub fn find(host: &str, repository: &str) -> Option<Self> {
        let name = format!("{host}/{repository}");
        podman_files().find_map(|file| {
            let config = std::fs::read(file).ok()?;
            if let Some(helper) = helper_for(&config, host) {
                return Some(Self::Helper(helper));
            }
            let config: Value = serde_json::from_slice(&config).ok()?;
            let mut scopes = std::iter::successors(Some(&*name), |it| Some(it.rsplit_once('/')?.0));
            let stored = scopes.find_map(|scope| config["auths"][scope]["auth"].as_str())?;
            Some(Self::Stored(stored.to_owned()))
        })
    }

    fn credentials(&self, host: &str) -> Option<RegistryAuth> {
        match self {
            Self::Helper(name) => ask(Program::new(name).arg("get"), name, host).ok(),
            Self::Stored(encoded) => {
                let pair = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
                let (user, password) = pair.split_once(':')?;
                Some(basic(user.to_owned(), password.to_owned()))
            }
        }
    }
}

fn podman_files() -> impl Iterator<Item = PathBuf> {
    let path = |name| variable(name).map(PathBuf::from);
    let default_config = std::env::home_dir().map(|home| home.join(".config"));
    let folders = [
        path("XDG_RUNTIME_DIR"),
        path("XDG_CONFIG_HOME"),
        default_config,
    ];
    let usual = folders.into_iter().flatten();
    (path("REGISTRY_AUTH_FILE").into_iter()).chain(usual.map(|it| it.join("containers/auth.json")))
}

/// Blocks, since a helper may ask the user. An error says why a helper gave nothing.
pub fn find(host: &str, podman: Option<&PodmanLogin>) -> Result<RegistryAuth> {
    let dockers = from_docker(host);
    if matches!(dockers, Ok(RegistryAuth::Anonymous) | Err(_))
        && let Some(podmans) = podman.and_then(|login| login.credentials(host))
    {
        return Ok(podmans);
    }
    dockers
}

fn from_docker(host: &str) -> Result<RegistryAuth> {
    let server = match host {
        "docker.io" => "https://index.docker.io/v1/",
        other => other,
    };
    let file = config_folder().map(|folder| folder.join("config.json"));
    let Some((config, file)) = file.and_then(|it| Some((std::fs::read(&it).ok()?, it))) else {
        return Ok(RegistryAuth::Anonymous);
    };
    check_readable(&config, &file)?;
    // The crate would prefer a stale entry to `credsStore`, and fails if a helper ignores its input.
    if let Some(name) = helper_for(&config, server) {
        return ask(Program::new(&name).arg("get"), &name, server);
    }
    Ok(
        match docker_credential::get_credential_from_reader(&*config, server) {
            Ok(DockerCredential::UsernamePassword(user, password)) => basic(user, password),
            Ok(DockerCredential::IdentityToken(token)) => basic(TOKEN_MARK.to_owned(), token),
            Err(_) => RegistryAuth::Anonymous,
        },
    )
}

/// Docker passes over a file that is not plain JSON, and so pushes with no login.
fn check_readable(config: &[u8], file: &Path) -> Result<()> {
    let first = serde_json::Deserializer::from_slice(config)
        .into_iter::<IgnoredAny>()
        .next();
    let Some(Err(error)) = first else {
        return Ok(());
    };
    let (cause, cure) = match encoding_rs::Encoding::for_bom(config) {
        Some(_) => (
            "starts with a byte order mark".to_owned(),
            "save it as UTF-8 without one",
        ),
        None => (
            format!("is not valid JSON: {error}"),
            "correct it, or remove it and run `docker login`",
        ),
    };
    Err(Error::new(format!("{} {cause}", shown(file).display())).hint(cure))
}

fn helper_for(config: &[u8], server: &str) -> Option<String> {
    let helpers: Helpers = serde_json::from_slice(config).unwrap_or_default();
    let name = helpers.cred_helpers.get(server);
    let name = name.unwrap_or(&helpers.creds_store);
    (!name.is_empty()).then(|| format!("docker-credential-{name}"))
}

/// What a helper prints may hold a secret, so no error repeats it.
fn ask(helper: Program, name: &str, server: &str) -> Result<RegistryAuth> {
    let printed = helper.input(server).text_blocking();
    let printed = printed.map_err(|error| Error::new(error.message()))?;
    let Answer { username, secret } = serde_json::from_str(&printed)
        .map_err(|_| Error::new(format!("`{name}` printed no Username and Secret")))?;
    Ok(basic(username, secret))
}

fn basic(user: String, secret: String) -> RegistryAuth {
    match &*user {
        _ if secret.is_empty() => RegistryAuth::Anonymous,
        TOKEN_MARK => RegistryAuth::Basic(TOKEN_USER.to_owned(), secret),
        _ => RegistryAuth::Basic(user, secret),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_registrys_own_helper_comes_first_and_then_the_store() {
        let config = br#"{"credsStore": "all", "credHelpers": {"a.test": "own", "b.test": ""},
            "auths": {"c.test": {"auth": "b2xkOm9sZA=="}}}"#;
        let helper = |server| helper_for(config, server);
        assert_eq!(helper("a.test").unwrap(), "docker-credential-own");
        assert_eq!(helper("b.test"), None);
        assert_eq!(helper("c.test").unwrap(), "docker-credential-all");
        assert_eq!(helper_for(br#"{"credHelpers": null}"#, "a.test"), None);
    }

    #[test]
    #[cfg(unix)]
    fn a_helper_need_not_read_its_input() {
        let helper = Program::shell(r#"echo '{"Username": "<token>", "Secret": "sesame"}'"#);
        let more_than_a_pipe_holds = "x".repeat(1 << 21);
        assert_eq!(
            ask(helper, "helper", &more_than_a_pipe_holds).unwrap(),
            RegistryAuth::Basic(TOKEN_USER.into(), "sesame".into())
        );
    }

    #[test]
    #[cfg(unix)]
    fn what_a_broken_helper_prints_stays_out_of_the_error() {
        for (script, cause) in [
            ("echo sesame; echo sesame >&2; exit 3", "exit status: 3"),
            (r#"echo '"sesame"'"#, "printed no Username"),
        ] {
            let error = ask(Program::shell(script), "helper", "a.test").unwrap_err();
            let error = format!("{error:?}");
            assert!(error.contains(cause), "{error}");
            assert!(!error.contains("sesame"), "{error}");
        }
    }
}
