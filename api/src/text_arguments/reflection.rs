//! Lists the parameters of a request, by observing what its `Deserialize` implementation asks for.
//!
//! Text arguments are flat and untyped, and a request is neither. With this list, a new field of a
//! request is a parameter of the HTTP API and of SQL's table functions without further code.

use std::cell::Cell;
use std::iter;

use serde::de::value::{Error, MapDeserializer, SeqDeserializer};
use serde::de::{DeserializeOwned, Error as _, Expected, IntoDeserializer, Visitor};
use serde::{Deserializer, Serialize, forward_to_deserialize_any};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueType {
    Boolean,
    Number,
    Text,
    /// A local file or directory. No text argument may set it.
    Path,
}

#[derive(Clone, Debug, Serialize)]
pub struct Parameter {
    pub name: &'static str,
    #[serde(rename = "type")]
    pub value_type: ValueType,
    pub is_list: bool,
    /// The fields of the nested structs that contain it, outermost first.
    #[serde(skip)]
    pub parents: Vec<&'static str>,
}

pub(super) fn list_parameters<Q: DeserializeOwned>() -> Vec<Parameter> {
    let mut parameters = Vec::new();
    // The result is an error by design: the probe stops at the field that it has observed.
    collect_parameters(&|probe| drop(Q::deserialize(probe)), &[], &mut parameters);
    parameters
}

fn collect_parameters(
    deserialize: &dyn Fn(Probe),
    path: &[&'static str],
    parameters: &mut Vec<Parameter>,
) {
    let shape = Cell::new(None);
    deserialize(Probe { path, is_list: false, shape: &shape });
    match (shape.get(), path.split_last()) {
        (Some(Shape::Struct(fields)), _) => {
            for field in fields {
                collect_parameters(deserialize, &[path, &[*field]].concat(), parameters);
            }
        }
        (Some(Shape::Value { value_type, is_list }), Some((name, parents))) => {
            parameters.push(Parameter { name, value_type, is_list, parents: parents.to_vec() });
        }
        _ => {}
    }
}

#[derive(Clone, Copy)]
enum Shape {
    Struct(&'static [&'static str]),
    Value { value_type: ValueType, is_list: bool },
}

/// Descends to the field at `path`, and records its shape.
#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [&'static str],
    is_list: bool,
    shape: &'a Cell<Option<Shape>>,
}

impl Probe<'_> {
    fn record_shape<T>(self, shape: Shape) -> Result<T, Error> {
        self.shape.set(Some(shape));
        Err(Error::custom("the shape is recorded"))
    }

    fn record_value<T>(self, value_type: ValueType) -> Result<T, Error> {
        self.record_shape(Shape::Value { value_type, is_list: self.is_list })
    }
}

macro_rules! record_values {
    ($($method:ident)* => $value_type:expr) => {$(
        fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
            self.record_value($value_type)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        // The visitor of `PathBuf` expects "path string", and that of the API's paths "a path".
        let is_path = (&visitor as &dyn Expected).to_string().contains("path");
        self.record_value(if is_path { ValueType::Path } else { ValueType::Text })
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(iter::once(Probe { is_list: true, ..self })))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Some((&field, path)) = self.path.split_first() else {
            return self.record_shape(Shape::Struct(fields));
        };
        visitor.visit_map(MapDeserializer::new(iter::once((field, Probe { path, ..self }))))
    }

    record_values!(deserialize_bool => ValueType::Boolean);
    record_values!(
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_i8
        deserialize_i16 deserialize_i32 deserialize_i64 deserialize_f32 deserialize_f64
        => ValueType::Number
    );

    forward_to_deserialize_any! {
        char str string bytes byte_buf unit unit_struct tuple tuple_struct map enum identifier
        ignored_any
    }
}

impl IntoDeserializer<'_> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
