//! Reads `fieldsV1`, the tree of fields that one manager owns.
//!
//! Its keys are `f:NAME` for a field, `k:{...}` for the list item with those keys, `v:VALUE` for a
//! member of a set, and `.` for the place itself. An empty tree is a value that is owned whole.

use std::sync::LazyLock;

use serde_json::Value;

pub fn managed_fields(object: &Value) -> &[Value] {
    object["metadata"]["managedFields"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

pub fn manager_of(entry: &Value) -> &str {
    entry["manager"].as_str().unwrap_or_default()
}

/// Whether the entry is from a server-side apply, and not from any other write.
pub fn is_apply(entry: &Value) -> bool {
    entry["operation"] == "Apply"
}

/// What some managers own at one place in an object.
#[derive(Clone, Default)]
pub struct Owners<'a>(Vec<&'a Value>);

impl<'a> Owners<'a> {
    /// The root of the object, for the entries that `picks` accepts.
    pub fn of(entries: &'a [Value], picks: impl Fn(&Value) -> bool) -> Self {
        let trees = entries.iter().filter(|entry| picks(entry));
        let trees = trees.map(|entry| &entry["fieldsV1"]);
        Self(trees.filter(|tree| !is_leaf(tree)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the value is owned whole, so that an apply replaces it.
    pub fn is_atomic(&self) -> bool {
        !self.is_empty() && self.0.iter().all(|tree| is_leaf(tree))
    }

    pub fn and(&self, other: &Self) -> Self {
        Self([&*self.0, &*other.0].concat())
    }

    pub fn field(&self, name: &str) -> Self {
        let key = format!("f:{name}");
        Self(self.0.iter().filter_map(|tree| tree.get(&key)).collect())
    }

    pub fn path(&self, names: &[&str]) -> Self {
        let start = self.clone();
        names.iter().fold(start, |owners, name| owners.field(name))
    }

    /// The names of the owned fields here. One that several managers own is repeated.
    pub fn field_names(&self) -> impl Iterator<Item = &'a str> {
        self.children()
            .filter_map(|(key, _)| key.strip_prefix("f:"))
    }

    /// The owned items of the list here.
    pub fn items(&self) -> Items<'a> {
        let item = |(key, tree): (&String, _)| Some((ItemKey::parse(key)?, tree));
        Items(self.children().filter_map(item).collect())
    }

    fn children(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.0.iter().filter_map(|tree| tree.as_object()).flatten()
    }
}

fn is_leaf(tree: &Value) -> bool {
    tree.as_object().is_none_or(|children| children.is_empty())
}

/// The owned items of one list.
pub struct Items<'a>(Vec<(ItemKey, &'a Value)>);

impl<'a> Items<'a> {
    /// Whether the server merges this list item by item.
    pub fn is_keyed(&self) -> bool {
        !self.0.is_empty()
    }

    pub fn owners(&self, item: &Value) -> Owners<'a> {
        let matching = self.0.iter().filter(|(key, _)| key.names(item));
        Owners(matching.map(|(_, tree)| *tree).collect())
    }

    /// Whether the server takes the two for the same item of this list.
    pub fn are_same(&self, one: &Value, other: &Value) -> bool {
        match self.0.first() {
            Some((ItemKey::Fields(key), _)) => agree_on(key, one, other),
            _ => one == other,
        }
    }
}

pub(super) enum ItemKey {
    Fields(Value),
    Whole(Value),
}

impl ItemKey {
    pub fn parse(text: &str) -> Option<Self> {
        match text.split_at_checked(2)? {
            ("k:", fields) => serde_json::from_str(fields).ok().map(Self::Fields),
            ("v:", value) => serde_json::from_str(value).ok().map(Self::Whole),
            _ => None,
        }
    }

    pub fn names(&self, item: &Value) -> bool {
        match self {
            Self::Fields(key) => agree_on(key, key, item),
            Self::Whole(value) => value == item,
        }
    }
}

/// A manifest may leave out a key that has a default. Only that of a port's protocol is known here.
fn agree_on(key: &Value, one: &Value, other: &Value) -> bool {
    fn part<'a>(item: &'a Value, name: &str) -> Option<&'a Value> {
        static TCP: LazyLock<Value> = LazyLock::new(|| "TCP".into());
        item.get(name)
            .or_else(|| (name == "protocol").then(|| &*TCP))
    }
    let mut names = key.as_object().into_iter().flat_map(|key| key.keys());
    names.all(|name| {
        let both = part(one, name).zip(part(other, name));
        both.is_none_or(|(one, other)| one == other)
    })
}
