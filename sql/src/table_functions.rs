//! Table functions that another crate implements.

use std::fmt::Debug;

use daybook_results::{Result, Results};

/// Table functions whose arguments are literals.
pub trait TableFunctions: Debug + Send + Sync {
    /// The functions' names, in lower case.
    fn names(&self) -> &'static [&'static str];

    /// Evaluates `function(subject, name => value, ...)`. Each literal is passed as its text.
    fn call(
        &self,
        function: &str,
        subject: &str,
        options: &[(String, String)],
    ) -> Result<TableFunctionOutput>;
}

/// The result of [`TableFunctions::call`].
pub struct TableFunctionOutput {
    /// Returns the same rows each time that it is called.
    pub open: Box<dyn Fn() -> Result<Results> + Send + Sync>,
    /// Statements for the user about how the rows were computed.
    pub notes: Vec<String>,
}
