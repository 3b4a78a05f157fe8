//! What a loaded config holds, for readers that cannot see the config.

#[derive(Debug, Default)]
pub struct ProjectSummary {
    pub artifacts: Vec<ArtifactSummary>,
    /// How many modules have their manifests applied.
    pub applied_modules: usize,
    pub releases: usize,
}

#[derive(Debug)]
pub struct ArtifactSummary {
    pub name: String,
    /// The key of its builder in the config, such as `docker`.
    pub builder: &'static str,
    /// As written, but absolute in a module of another folder.
    pub context: String,
    /// Empty for a builder that reads none.
    pub dockerfile: String,
}
