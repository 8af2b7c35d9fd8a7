//! DataFusion's configuration for one query.

use std::sync::Arc;

use datafusion::catalog::{
    CatalogProvider, CatalogProviderList, MemoryCatalogProvider, MemoryCatalogProviderList,
};
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{
    FunctionRegistry, SessionState, SessionStateBuilder, SessionStateDefaults,
};
use datafusion::optimizer::analyzer::function_rewrite::ApplyFunctionRewrites;
use datafusion::prelude::SessionConfig;

use crate::catalog::{CATALOG_NAME, Catalog, SCHEMA_NAME};
use crate::functions::{AGGREGATE_FUNCTIONS, SCALAR_FUNCTIONS};
use crate::pushdown::PushdownRule;
use crate::semantics::{
    CoercedExprRule, ComparisonRewrite, DaybookExprPlanner, DaybookTypePlanner,
};
use crate::{Options, Result};

/// The most keys that the build side of a join passes to the scan of the probe side.
const MAX_JOIN_FILTER_KEYS: usize = 20_000;
const MIN_PARTITION_BYTES: usize = 32 << 20;

/// Returns a state with a memory pool of its own.
pub fn create_state(catalog: &Arc<Catalog>, options: &Options) -> Result<SessionState> {
    let schemas = MemoryCatalogProvider::new();
    schemas.register_schema(SCHEMA_NAME, catalog.clone())?;
    let catalogs = MemoryCatalogProviderList::new();
    catalogs.register_catalog(CATALOG_NAME.to_owned(), Arc::new(schemas));
    let config = create_config(options);

    // Not all the defaults: without the file formats, the linker drops their readers and writers.
    let table_functions = SessionStateDefaults::default_table_functions();
    let mut builder = SessionStateBuilder::new()
        .with_expr_planners(SessionStateDefaults::default_expr_planners())
        .with_scalar_functions(SessionStateDefaults::default_scalar_functions())
        .with_aggregate_functions(SessionStateDefaults::default_aggregate_functions())
        .with_window_functions(SessionStateDefaults::default_window_functions())
        .with_table_function_list(table_functions)
        .with_runtime_env(create_runtime_env(options.memory, config.target_partitions())?)
        .with_config(config)
        .with_catalog_list(Arc::new(catalogs))
        .with_type_planner(Arc::new(DaybookTypePlanner))
        .with_analyzer_rule(Arc::new(ApplyFunctionRewrites::new(vec![Arc::new(CoercedExprRule)])));
    builder.expr_planners().get_or_insert_default().insert(0, Arc::new(DaybookExprPlanner));
    if options.pushdown {
        builder = builder.with_optimizer_rule(Arc::new(PushdownRule::default()));
    }
    let mut state = builder.build();
    for function in SCALAR_FUNCTIONS.iter() {
        state.register_udf(function.clone())?;
    }
    for function in AGGREGATE_FUNCTIONS.iter() {
        state.register_udaf(function.clone())?;
    }
    state.register_function_rewrite(Arc::new(ComparisonRewrite))?;
    state.mark_start_execution();
    Ok(state)
}

fn create_runtime_env(memory: usize, partition_count: usize) -> Result<Arc<RuntimeEnv>> {
    // Without a limit, one sort's merge takes the whole pool and starves the other side of a join.
    let files_per_merge = memory / partition_count / MIN_PARTITION_BYTES;
    let builder = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(FairSpillPool::new(memory)))
        .with_max_spill_merge_fan_in(files_per_merge.max(2));
    Ok(builder.build_arc()?)
}

fn create_config(options: &Options) -> SessionConfig {
    let mut config = SessionConfig::new()
        .with_create_default_catalog_and_schema(false)
        .with_default_catalog_and_schema(CATALOG_NAME, SCHEMA_NAME);
    let settings = config.options_mut();
    // So that `ORDER BY value DESC LIMIT 10` gives values.
    settings.sql_parser.default_null_ordering = "nulls_last".to_owned();
    // So that `SELECT * FROM (SELECT … ORDER BY value) LIMIT 10` gives the first rows.
    settings.sql_parser.enable_subquery_sort_elimination = false;
    // That check also compares metadata, and units come and go as expressions are simplified.
    settings.execution.skip_physical_aggregate_schema_check = true;
    // Each partition needs memory, and a sort-merge join needs two partitions.
    let partition_count = &mut settings.execution.target_partitions;
    *partition_count = (options.memory / MIN_PARTITION_BYTES).min(*partition_count).max(2);
    let merge_bytes = options.memory / 8 / *partition_count;
    let reserved_bytes = &mut settings.execution.sort_spill_reservation_bytes;
    *reserved_bytes = merge_bytes.min(*reserved_bytes);

    let optimizer = &mut settings.optimizer;
    // So that a scan in the order of a window is not sorted again after a filter.
    optimizer.prefer_existing_sort = true;
    optimizer.enable_join_dynamic_filter_pushdown = options.pushdown;
    optimizer.hash_join_inlist_pushdown_max_distinct_values = MAX_JOIN_FILTER_KEYS;
    optimizer.hash_join_inlist_pushdown_max_size = MAX_JOIN_FILTER_KEYS * 64;
    // These filters tighten while a scan runs, and ours reads its conditions only as it starts.
    optimizer.enable_topk_dynamic_filter_pushdown = false;
    optimizer.enable_aggregate_dynamic_filter_pushdown = false;
    config
}
