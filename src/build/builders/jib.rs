//! Builds with Jib, through the project's Maven or Gradle.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::json;

use super::{JibSync, Job, Plan};
use crate::build::Platform;
use crate::build::artifact::Artifact;
use crate::build::files::{FileSet, Snapshot};
use crate::build::output;
use crate::build::store::Record;
use crate::config::model::JibBuild;
use crate::error::{Error, Result};
use crate::event::RunningTask;
use crate::location::absolute;
use crate::mutex::lock;
use crate::program::Program;

const GRADLE_FILES: [&str; 6] = [
    "build.gradle",
    "build.gradle.kts",
    "settings.gradle",
    "settings.gradle.kts",
    "gradle.properties",
    "gradlew",
];

pub struct Jib {
    settings: JibBuild,
    /// Asking takes seconds, so the answer is kept while the build files stay as they were.
    listing: Mutex<Option<(Listing, Snapshot)>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Maven,
    Gradle,
}

/// What the plugin says that it reads.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Listing {
    build: Vec<PathBuf>,
    inputs: Vec<PathBuf>,
    ignore: Vec<PathBuf>,
}

impl Jib {
    pub fn new(settings: JibBuild) -> Self {
        Self {
            settings,
            listing: Mutex::default(),
        }
    }

    pub async fn plan(&self, job: &Job<'_>) -> Result<Plan> {
        let listing = self.listing(job).await?;
        let files = FileSet::named(
            [listing.build.clone(), listing.inputs].concat(),
            &listing.ignore,
        );
        Ok(Plan {
            recipes: listing.build,
            ..Plan::of(files, json!(self.settings))
        })
    }

    pub fn base_in_engine(&self) -> Option<&str> {
        self.settings
            .from_image
            .as_deref()?
            .strip_prefix("docker://")
    }

    pub async fn build(&self, job: &Job<'_>, task: &RunningTask) -> Result<Record> {
        let (artifact, tool) = (job.artifact, self.tool(job.artifact)?);
        let program = match tool {
            Tool::Maven => {
                let goal = if job.pushes() {
                    "jib:build"
                } else {
                    "jib:dockerBuild"
                };
                (self.program(tool, &job.artifact.context))
                    .args(job.options.skip_tests.then_some("-DskipTests=true"))
                    .args(self.maven_goals(goal))
                    .arg(format!("-Dimage={}", job.image))
            }
            Tool::Gradle => (self.program(tool, &job.artifact.context))
                .args([
                    self.gradle_task(if job.pushes() {
                        "jib"
                    } else {
                        "jibDockerBuild"
                    }),
                    format!("--image={}", job.image),
                ])
                .args(job.options.skip_tests.then_some("--exclude-task=test"))
                .args(&self.settings.args),
        };
        let base = self.settings.from_image.as_ref().map(|base| {
            let is_in_engine = job
                .required_as(base)
                .is_some_and(|image| image.digest.is_none());
            format!(
                "-Djib.from.image={}{}",
                if is_in_engine { "docker://" } else { "" },
                job.base(base)
            )
        });
        let program = program
            .args(base)
            .args((!artifact.platforms.is_empty()).then(|| {
                format!(
                    "-Djib.from.platforms={}",
                    Platform::list(&artifact.platforms)
                )
            }))
            .args(
                job.stores
                    .registries
                    .is_insecure(&job.image)
                    .then_some("-Djib.allowInsecureRegistries=true"),
            );
        output::run_quietly(task, job.stores.engine.aim(program).await).await?;
        job.where_it_was_sent().await
    }

    /// For the image that was finished at `built_at`.
    pub fn sync_since(&self, artifact: &Artifact, built_at: SystemTime) -> Result<JibSync> {
        let (jib, tool) = (Self::new(self.settings.clone()), self.tool(artifact)?);
        let context = artifact.context.clone();
        let compile = move || {
            let program = jib.program(tool, &context);
            match tool {
                Tool::Maven => (program.arg("-DskipTests=true"))
                    .args(jib.maven_goals("jib:_skaffold-sync-map")),
                Tool::Gradle => program
                    .arg(jib.gradle_task("_jibSkaffoldSyncMap"))
                    .arg("--exclude-task=test")
                    .args(&jib.settings.args),
            }
        };
        Ok(JibSync::new(compile, built_at))
    }

    async fn listing(&self, job: &Job<'_>) -> Result<Listing> {
        let is_current = |(listing, snapshot): &&(Listing, Snapshot)| {
            !listing.build.iter().any(|file| snapshot.is_behind_on(file))
        };
        if let Some((listing, _)) = lock(&self.listing).as_ref().filter(is_current) {
            return Ok(listing.clone());
        }
        let tool = self.tool(job.artifact)?;
        let question = match tool {
            Tool::Maven => "jib:_skaffold-files-v2".to_owned(),
            Tool::Gradle => self.gradle_task("_jibSkaffoldFilesV2"),
        };
        let printed = self
            .program(tool, &job.artifact.context)
            .args([&question, "--quiet"])
            .text()
            .await;
        let listing = printed.and_then(|printed| Listing::parse(&printed, &job.artifact.context));
        let listing = listing.map_err(|error| {
            error
                .about("cannot ask Jib what it reads")
                .at(&job.artifact.at)
        })?;
        let snapshot = Snapshot::take(&FileSet {
            files: listing.build.clone(),
            trees: Vec::new(),
        })?;
        *lock(&self.listing) = Some((listing.clone(), snapshot));
        Ok(listing)
    }

    /// The Maven or Gradle that builds the artifact.
    pub fn launcher(&self, artifact: &Artifact) -> Result<Program> {
        Ok(self.program(self.tool(artifact)?, &artifact.context))
    }

    fn tool(&self, artifact: &Artifact) -> Result<Tool> {
        let has = |name: &&str| artifact.context.join(name).exists();
        match &self.settings.r#type {
            Some(name) if name.eq_ignore_ascii_case("maven") => Ok(Tool::Maven),
            Some(name) if name.eq_ignore_ascii_case("gradle") => Ok(Tool::Gradle),
            Some(name) => {
                Err(Error::new(format!("`{name}` is neither `maven` nor `gradle`")).at(&name.at))
            }
            None if GRADLE_FILES.iter().any(has) => Ok(Tool::Gradle),
            None if ["pom.xml", ".mvn"].iter().any(has) => Ok(Tool::Maven),
            None => Err(
                Error::new("the context has neither a Maven nor a Gradle project")
                    .at(&artifact.at)
                    .hint("set the artifact's `context`, or `jib.type`"),
            ),
        }
    }

    /// The project's wrapper script if it has one, with the arguments that every call takes.
    fn program(&self, tool: Tool, context: &Path) -> Program {
        let (wrapper, installed) = if tool == Tool::Maven {
            ("mvnw", "mvn")
        } else {
            ("gradlew", "gradle")
        };
        let program =
            Program::new(which::which(context.join(wrapper)).unwrap_or_else(|_| installed.into()))
                .dir(context);
        match (tool, &self.settings.project) {
            (Tool::Gradle, _) => program.arg("--console=plain"),
            (Tool::Maven, None) => program
                .args(["--batch-mode", "--non-recursive"])
                .args(&self.settings.args),
            (Tool::Maven, Some(module)) => program
                .args([
                    "--batch-mode",
                    &format!("--projects={module}"),
                    "--also-make",
                ])
                .args(&self.settings.args),
        }
    }

    fn maven_goals(&self, goal: &str) -> Vec<String> {
        match &self.settings.project {
            Some(module) => vec![
                "package".into(),
                goal.into(),
                format!("-Djib.containerize={module}"),
            ],
            None => vec!["prepare-package".into(), goal.into()],
        }
    }

    fn gradle_task(&self, name: &str) -> String {
        self.settings.project.as_ref().map_or_else(
            || format!(":{name}"),
            |project| format!(":{project}:{name}"),
        )
    }
}

impl Listing {
    /// A build of several modules prints one list for each.
    fn parse(printed: &str, context: &Path) -> Result<Self> {
        let lines: Vec<_> = printed.lines().collect();
        let mut all = None;
        for pair in lines
            .windows(2)
            .filter(|pair| pair[0].trim_end().ends_with("BEGIN JIB JSON"))
        {
            // Older plugins leave the backslashes of Windows paths unescaped.
            let parsed = serde_json::from_str(pair[1])
                .or_else(|_| serde_json::from_str(&pair[1].replace('\\', "/")));
            let one: Self =
                parsed.map_err(|error| Error::new(format!("its answer is not valid: {error}")))?;
            let all: &mut Self = all.get_or_insert_default();
            for (list, more) in [
                (&mut all.build, one.build),
                (&mut all.inputs, one.inputs),
                (&mut all.ignore, one.ignore),
            ] {
                list.extend(more.iter().map(|path| absolute(context.join(path))));
            }
        }
        all.ok_or_else(|| {
            Error::new("it printed no list of files")
                .hint("add the Jib plugin, 1.4 or newer, to the project")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lists_of_all_modules_are_found_among_other_output() {
        let printed = "noise\nBEGIN JIB JSON\r\n{\"build\":[\"/p/pom.xml\"],\"inputs\":[\"a\"]}\r\nBEGIN JIB JSON\n{\"inputs\":[\"b\\src\"]}\n";
        let listing = Listing::parse(printed, Path::new("/p")).unwrap();
        assert_eq!(listing.inputs, ["/p/a", "/p/b/src"].map(PathBuf::from));
        crate::build::fuzz::mutations(&[printed], |text| {
            assert!(
                Listing::parse(text, Path::new("/p"))
                    .iter()
                    .flat_map(|listing| &listing.inputs)
                    .all(|path| path.has_root())
            );
        });
    }
}
