//! Reads typed values from the node tree, so that every error names its place.
//!
//! Scalars mean what they mean to Skaffold: any scalar is good as text (`1.10` stays `1.10`),
//! `yes` is a boolean where one is wanted, and a null or empty field counts as absent.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde_json::Value as Json;

use super::upgrade;
use crate::error::{Error, Result};
use crate::location::Location;
use crate::yaml::{Dialect, Map, Node, Scalar, Style, Value};

#[derive(Clone, Copy)]
pub struct FieldChecks<'a> {
    /// Checks each struct's node, given its type's name, before it is read.
    pub section: &'a dyn Fn(&str, &Node) -> Result<()>,
    /// Returns the error to refuse an unknown field, or `Ok` to ignore the field.
    pub unknown_field: &'a dyn Fn(Error) -> Result<()>,
}

pub fn from_node<T: DeserializeOwned>(node: &Node, checks: FieldChecks<'_>) -> Result<T> {
    T::deserialize(Reader {
        node,
        key: "",
        checks,
    })
    .map_err(|ReadError(error)| error)
}

// serde has no way to pass a foreign value to a visitor. These newtype names ask the reader to
// leave one here, and the visitor takes it at once.
const WANTS_PLACE: &str = "$place";
const WANTS_NODE: &str = "$node";

thread_local! {
    static PLACE: Cell<Option<Location>> = const { Cell::new(None) };
    static NODE: Cell<Option<Node>> = const { Cell::new(None) };
}

/// Reads a value and its location, which is unknown under any other deserializer.
pub fn located<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    from: D,
) -> Result<(T, Location), D::Error> {
    struct WithPlace<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for WithPlace<T> {
        type Value = (T, Location);

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a value")
        }

        fn visit_newtype_struct<D: Deserializer<'de>>(
            self,
            from: D,
        ) -> Result<Self::Value, D::Error> {
            let at = PLACE.take().unwrap_or_default();
            Ok((T::deserialize(from)?, at))
        }
    }

    from.deserialize_newtype_struct(WANTS_PLACE, WithPlace(PhantomData))
}

/// The node itself.
pub fn node<'de, D: Deserializer<'de>>(from: D) -> Result<Node, D::Error> {
    from.deserialize_newtype_struct(WANTS_NODE, de::IgnoredAny)?;
    NODE.take()
        .ok_or_else(|| de::Error::custom("this value can only be read from YAML"))
}

#[derive(Debug)]
struct ReadError(Error);

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for ReadError {}

impl de::Error for ReadError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(Error::new(message.to_string()))
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    /// The nearest key above the node, for messages.
    key: &'a str,
    checks: FieldChecks<'a>,
}

impl<'a> Reader<'a> {
    fn child(self, key: &'a str, node: &'a Node) -> Self {
        Self { node, key, ..self }
    }

    fn expected(self, wanted: &str) -> Error {
        let subject = match self.key {
            "" => "a config".to_owned(),
            key => format!("`{key}`"),
        };
        let found = match self.node.as_str() {
            Some(text) if text.len() <= 40 => format!("`{text}`"),
            _ => self.node.shape().to_owned(),
        };
        Error::new(format!("{subject} must be {wanted}, not {found}")).at(&self.node.at)
    }

    fn placed<T>(self, result: Result<T, ReadError>) -> Result<T, ReadError> {
        result.map_err(|ReadError(error)| ReadError(error.at(&self.node.at)))
    }

    fn map(self) -> Result<&'a Map, ReadError> {
        self.node
            .as_map()
            .ok_or_else(|| ReadError(self.expected("a map")))
    }

    fn whole_number<T: TryFrom<i64>>(self, wanted: &str) -> Result<T, ReadError> {
        let number = self
            .node
            .to_json(Dialect::Kustomize)
            .ok()
            .and_then(|json| json.as_i64());
        number
            .and_then(|number| number.try_into().ok())
            .ok_or_else(|| {
                let error = self.expected(wanted);
                let quoted = number.is_none()
                    && self
                        .node
                        .as_str()
                        .is_some_and(|text| text.parse::<i64>().is_ok());
                ReadError(if quoted {
                    error.hint("take the quotes off")
                } else {
                    error
                })
            })
    }

    /// Checks a struct and returns its fields that are set. It is not generic, so it is compiled once.
    fn known_fields(self, name: &str, fields: &[&str]) -> Result<Vec<(&'a str, Self)>, ReadError> {
        let map = self.map()?;
        for entry in map
            .0
            .iter()
            .filter(|entry| !fields.contains(&&*entry.key.text))
        {
            let error = self
                .unknown_field(&entry.key.text, fields)
                .at(&entry.key_at);
            (self.checks.unknown_field)(error).map_err(ReadError)?;
        }
        (self.checks.section)(name, self.node).map_err(ReadError)?;
        let entries = map
            .iter()
            .filter(|(key, _)| fields.contains(key))
            // A patch may set a field to the empty string.
            .filter(|(key, value)| {
                !value.is_null() && (value.as_str() != Some("") || *key == "value")
            })
            .map(|(key, value)| (key, self.child(key, value)));
        Ok(entries.collect())
    }

    fn unknown_field(self, name: &str, fields: &[&str]) -> Error {
        let place = match self.key {
            "" => String::new(),
            key => format!(" in `{key}`"),
        };
        let error = Error::new(format!("unknown field `{name}`{place}"));
        let error = upgrade::history(self.key, name)
            .into_iter()
            .fold(error, Error::hint)
            .suggest(name, fields);
        match fields {
            [] => error.hint("it has no fields: write `{}`"),
            _ => error.hint(format!("the fields here are {}", fields.join(", "))),
        }
    }
}

impl<'de> IntoDeserializer<'de, ReadError> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! whole_numbers {
    ($($method:ident $visit:ident $wanted:literal,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
            visitor.$visit(self.whole_number($wanted)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let json = self.node.to_json(Dialect::Kustomize).map_err(ReadError)?;
        self.placed(json.deserialize_any(visitor).map_err(de::Error::custom))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let text = self.node.as_str().unwrap_or_default().to_owned();
        match (Scalar {
            text,
            style: Style::Plain,
        })
        .resolve(Dialect::Kubectl)
        {
            Ok(Json::Bool(value)) => visitor.visit_bool(value),
            _ => Err(ReadError(self.expected("true or false"))),
        }
    }

    whole_numbers! {
        deserialize_u16 visit_u16 "a number from 0 to 65535",
        deserialize_u32 visit_u32 "a whole number, 0 or more",
        deserialize_u64 visit_u64 "a whole number, 0 or more",
        deserialize_i32 visit_i32 "a whole number",
        deserialize_i64 visit_i64 "a whole number",
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match self.node.value {
            Value::Scalar(_) => visitor.visit_str(self.node.as_str().unwrap_or_default()),
            _ => Err(ReadError(self.expected("text"))),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        if self.node.is_null() {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        match name {
            WANTS_NODE => {
                NODE.set(Some(self.node.clone()));
                return visitor.visit_unit();
            }
            WANTS_PLACE => PLACE.set(Some(self.node.at.clone())),
            _ => {}
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let Some(items) = self.node.as_list() else {
            return Err(ReadError(
                self.expected("a list").hint("start each item with `- `"),
            ));
        };
        let items = items.iter().filter(|item| !item.is_null());
        visitor.visit_seq(SeqDeserializer::new(
            items.map(|item| self.child(self.key, item)),
        ))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let entries = self
            .map()?
            .iter()
            .map(|(key, value)| (key, self.child(key, value)));
        visitor.visit_map(MapDeserializer::new(entries))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        let entries = self.known_fields(name, fields)?.into_iter();
        self.placed(visitor.visit_map(MapDeserializer::new(entries)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        let text = self.node.as_str().unwrap_or_default();
        if !variants.contains(&text) {
            let error = self.expected(&format!("one of {}", variants.join(", ")));
            return Err(ReadError(error.suggest(text, variants)));
        }
        visitor.visit_enum(text.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i128 u8 u128 f32 f64 char str bytes byte_buf unit unit_struct tuple tuple_struct
        identifier ignored_any
    }
}
