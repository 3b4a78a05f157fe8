//! Reads the JSON Schema that `schemars` derives from a type.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::{code, listed};

pub fn of<T: JsonSchema>(settings: SchemaSettings) -> Value {
    let generator = settings.into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

/// One schema inside a document.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    document: &'a Value,
    /// As it stands where it is used.
    written: &'a Value,
    /// What that refers to, without its null.
    own: &'a Value,
    /// The name of the definition that it refers to.
    pub name: Option<&'a str>,
}

impl<'a> Shape<'a> {
    pub fn root(document: &'a Value) -> Self {
        Self::new(document, document)
    }

    fn new(document: &'a Value, written: &'a Value) -> Self {
        let own = match items(&written["anyOf"]) {
            [own, null] if null["type"] == "null" => own,
            _ => written,
        };
        let pointer = own["$ref"].as_str().map(|it| it.trim_start_matches('#'));
        Self {
            document,
            written,
            own: pointer.map_or(own, |pointer| document.pointer(pointer).unwrap()),
            name: pointer.and_then(|pointer| pointer.rsplit('/').next()),
        }
    }

    fn inner(self, written: &'a Value) -> Self {
        Self::new(self.document, written)
    }

    /// The field's doc comment, or else that of its type.
    pub fn description(self) -> String {
        let text = (self.written["description"].as_str()).or(self.own["description"].as_str());
        text.unwrap_or_default().replace('\n', " ")
    }

    pub fn is_described(self) -> bool {
        self.written["description"].is_string()
    }

    pub fn type_description(self) -> String {
        self.inner(self.own).description()
    }

    pub fn fields(self) -> Vec<(&'a str, Self)> {
        let fields = self.own["properties"].as_object().into_iter().flatten();
        Vec::from_iter(fields.map(|(name, field)| (name.as_str(), self.inner(field))))
    }

    pub fn requires(self, field: &str) -> bool {
        items(&self.own["required"]).iter().any(|it| it == field)
    }

    pub fn is_nullable(self) -> bool {
        let is_null = |it: &Value| it == "null" || it["type"] == "null";
        let mut kinds = items(&self.written["anyOf"]).iter();
        kinds.any(is_null) || items(&self.own["type"]).iter().any(is_null)
    }

    /// Such as `string` or `object`. None if it may be anything.
    pub fn kind(self) -> Option<&'a str> {
        self.own["type"].as_str().or(self.own["type"][0].as_str())
    }

    /// The items of a list.
    pub fn item(self) -> Option<Self> {
        self.own.get("items").map(|item| self.inner(item))
    }

    /// The values of a map.
    pub fn value(self) -> Option<Self> {
        let value = self.own.get("additionalProperties");
        value.filter(|it| it.is_object()).map(|it| self.inner(it))
    }

    /// The variants of an enum.
    pub fn variants(self) -> Vec<Self> {
        let all = [&self.own["oneOf"], &self.own["anyOf"]].into_iter();
        Vec::from_iter(all.flat_map(items).map(|variant| self.inner(variant)))
    }

    /// The texts that it may be, each with its doc comment. Empty if it may be any.
    pub fn words(self) -> Vec<(&'a str, String)> {
        if let Some(word) = self.own["const"].as_str() {
            return vec![(word, self.description())];
        }
        let plain = items(&self.own["enum"]).iter().filter_map(Value::as_str);
        let described = self.variants().into_iter().flat_map(Self::words);
        Vec::from_iter(plain.map(|word| (word, String::new())).chain(described))
    }

    /// Its type for a reader. `object` names one that has fields.
    pub fn type_name(self, object: &dyn Fn(Self) -> String) -> String {
        let words = self.words();
        match (self.kind(), self.item(), self.value()) {
            _ if !words.is_empty() => listed(words.iter().map(|it| it.0), "or"),
            (_, Some(item), _) => format!("list of {}", plural(item.type_name(object))),
            (_, _, Some(value)) => format!("map of {}", plural(value.type_name(object))),
            _ if !self.fields().is_empty() => object(self),
            (Some("object"), ..) if self.own["additionalProperties"] == false => code("{}"),
            (Some("object"), ..) => "map".into(),
            (Some(kind), ..) => kind.into(),
            _ if self.variants().is_empty() => "any".into(),
            _ => Vec::from_iter(self.variants().iter().map(|it| it.type_name(object))).join(" or "),
        }
    }
}

fn plural(name: String) -> String {
    match &*name {
        "string" | "integer" | "object" => name + "s",
        _ => name.replace("[section]", "[sections]"),
    }
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}
