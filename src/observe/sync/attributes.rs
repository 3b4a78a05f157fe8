//! Turns the value of `COPY --chown` into numbers, as BuildKit does.

use super::container_reader;
use crate::cluster::Cluster;
use crate::observe::pod::PodContainer;

/// An image's `/etc/passwd` and `/etc/group`.
#[derive(Default)]
pub struct Accounts {
    users: String,
    groups: String,
}

impl Accounts {
    pub async fn read(cluster: &Cluster, container: &PodContainer) -> Result<Self, String> {
        let read = async |path| {
            let file = container_reader::read(cluster, container, path)
                .await?
                .pop();
            let content = file.map(|file| file.content).unwrap_or_default();
            Ok::<_, String>(String::from_utf8_lossy(&content).into_owned())
        };
        let (users, groups) = tokio::try_join!(read("/etc/passwd"), read("/etc/group"))?;
        Ok(Self { users, groups })
    }

    /// With no group, a user's name gives that user's group, and a number gives the same number.
    pub fn owner(&self, written: &str) -> Option<(u32, u32)> {
        let (user, group) = written.split_once(':').unwrap_or((written, ""));
        let id = |table: &str, name: &str, column: usize| {
            let mut rows = table.lines().map(|line| Vec::from_iter(line.split(':')));
            let listed = || rows.find(|row| row[0] == name)?.get(column)?.parse().ok();
            (name.parse().ok())
                .or((name == "root").then_some(0))
                .or_else(listed)
        };
        let group = match group {
            "" => id(&self.users, user, 3),
            group => id(&self.groups, group, 2),
        };
        id(&self.users, user, 2).zip(group)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_numbers_give_the_ids_that_buildkit_gives() {
        let accounts = Accounts {
            users: "broken\napp:x:1000:50::/:/bin/sh\n".into(),
            groups: "app:x:1000:\nweb:x:33:app\n".into(),
        };
        let cases = [
            ("7", Some((7, 7))),
            ("7:8", Some((7, 8))),
            ("app", Some((1000, 50))),
            ("app:web", Some((1000, 33))),
            ("7:root", Some((7, 0))),
            ("app:absent", None),
            ("broken", None),
        ];
        for (written, expected) in cases {
            assert_eq!(accounts.owner(written), expected, "{written}");
        }
    }
}
