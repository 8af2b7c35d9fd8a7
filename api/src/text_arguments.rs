//! Converts named text arguments, such as a URL's query, to a request.

mod reflection;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::reflection::list_parameters;
pub use self::reflection::{Parameter, ValueType};
use crate::{Error, Result};

/// The command line's names for fields. A list also has its singular, such as `station`, and each
/// name may end in `_`, as `from_` must where `from` is a keyword.
const ALIASES: [(&str, &str); 5] =
    [("n", "limit"), ("q", "query"), ("date", "day"), ("station", "key"), ("where", "filter")];

/// The rules of a front end whose arguments are text. It never accepts a path.
pub struct ArgumentParser {
    /// Completes the message "NAME is not available".
    pub interface: &'static str,
    /// The fields that no argument may set.
    pub reserved_names: &'static [&'static str],
    /// The parameters that the front end handles itself, for the message about an unknown name.
    pub extra_names: &'static [&'static str],
}

impl ArgumentParser {
    /// Returns the parameters of `Q` that an argument may set.
    pub fn list_parameters<Q: DeserializeOwned>(&self) -> Vec<Parameter> {
        list_parameters::<Q>().into_iter().filter(|it| self.is_available(it)).collect()
    }

    /// Deserializes `arguments`, and those of the front end's `reserved_values` that `Q` has.
    pub fn parse<Q: DeserializeOwned>(
        &self,
        arguments: &[(String, String)],
        reserved_values: &[(&str, &str)],
    ) -> Result<Q> {
        let fields = self.build_fields(&list_parameters::<Q>(), arguments, reserved_values)?;
        serde_path_to_error::deserialize(fields).map_err(|error| {
            let path = error.path().to_string();
            let name = path.rsplit('.').next().unwrap_or_default();
            Error::usage(format!("{name}: {}", error.inner()))
        })
    }

    fn build_fields(
        &self,
        parameters: &[Parameter],
        arguments: &[(String, String)],
        reserved_values: &[(&str, &str)],
    ) -> Result<Value> {
        let mut fields = json!({});
        for (name, text) in arguments {
            // Commas separate the items of a list, and `NAME[]` passes one that contains commas.
            let (name, is_one_item) =
                name.strip_suffix("[]").map_or((&**name, false), |it| (it, true));
            let parameter = self.resolve_parameter(parameters, name)?;
            let field = get_field(&mut fields, parameter);
            if !parameter.is_list && !field.is_null() {
                return Err(Error::usage(format!("{name} is given more than once")));
            }
            set_field(field, parameter, text, is_one_item)?;
        }
        for (name, text) in reserved_values {
            if let Some(parameter) = parameters.iter().find(|it| it.name == *name) {
                set_field(get_field(&mut fields, parameter), parameter, text, false)?;
            }
        }
        Ok(fields)
    }

    fn resolve_parameter<'a>(
        &self,
        parameters: &'a [Parameter],
        name: &str,
    ) -> Result<&'a Parameter> {
        let cause = match find_parameter(parameters, name) {
            Some(parameter) if self.is_available(parameter) => return Ok(parameter),
            Some(_) => format!("{name} is not available {}", self.interface),
            None => {
                let names = parameters.iter().filter(|it| self.is_available(it)).map(|it| it.name);
                let names = Vec::from_iter(names.chain(self.extra_names.iter().copied()));
                format!("there is no parameter {name:?}: expected one of {}", names.join(", "))
            }
        };
        Err(Error::usage(cause))
    }

    fn is_available(&self, parameter: &Parameter) -> bool {
        parameter.value_type != ValueType::Path && !self.reserved_names.contains(&parameter.name)
    }
}

/// Removes the `arguments` that name parameters of `Q`, and returns them.
pub fn extract_arguments<Q: DeserializeOwned>(
    arguments: &mut Vec<(String, String)>,
) -> Vec<(String, String)> {
    let parameters = list_parameters::<Q>();
    arguments.extract_if(.., |(name, _)| find_parameter(&parameters, name).is_some()).collect()
}

/// Sets `field` to the value of `text`, or appends its items if `parameter` is a list.
fn set_field(
    field: &mut Value,
    parameter: &Parameter,
    text: &str,
    is_one_item: bool,
) -> Result<()> {
    if !parameter.is_list {
        *field = parse_value(parameter, text)?;
        return Ok(());
    }
    let mut items = field.as_array_mut().map(std::mem::take).unwrap_or_default();
    // As on the command line, a value of a key column is never split.
    let texts = match is_one_item || parameter.name == "key" {
        true => vec![text],
        // Whitespace may be part of a stored key, so the operation trims station ids.
        false if parameter.name == "stations" => text.split(',').collect(),
        false => text.split(',').map(str::trim).collect(),
    };
    for text in texts {
        items.push(parse_value(parameter, text)?);
    }
    *field = items.into();
    Ok(())
}

fn get_field<'a>(fields: &'a mut Value, parameter: &Parameter) -> &'a mut Value {
    let parent = parameter.parents.iter().fold(fields, |value, name| &mut value[*name]);
    &mut parent[parameter.name]
}

fn find_parameter<'a>(parameters: &'a [Parameter], name: &str) -> Option<&'a Parameter> {
    let name = name.trim_suffix('_').replace('-', "_");
    let find = |name: &str| parameters.iter().find(|parameter| parameter.name == name);
    let alias = ALIASES.iter().find(|(alias, _)| *alias == name);
    find(&name)
        .or_else(|| find(&format!("{name}s")).filter(|parameter| parameter.is_list))
        .or_else(|| find(alias?.1))
}

fn parse_value(parameter: &Parameter, text: &str) -> Result<Value> {
    let reject =
        |expected| Error::usage(format!("{}: expected {expected}, not {text:?}", parameter.name));
    match (parameter.value_type, text.to_ascii_lowercase().as_str()) {
        (ValueType::Boolean, "" | "true" | "1") => Ok(true.into()),
        (ValueType::Boolean, "false" | "0") => Ok(false.into()),
        (ValueType::Boolean, _) => Err(reject("true or false")),
        (ValueType::Number, _) => (text.parse::<i64>().map(Value::from).ok())
            .or_else(|| text.parse::<f64>().ok().filter(|it| it.is_finite()).map(Value::from))
            .ok_or_else(|| reject("a number")),
        _ => Ok(text.into()),
    }
}
