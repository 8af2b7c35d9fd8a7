"""Each variable equals xclim's on real records, which xclim reads from `to_xarray()`."""

import gzip
import re

import numpy as np
import pytest
import xarray as xr
import xclim
from support import get_real_data, run_command
from xclim.core.calendar import percentile_doy

import daybook

FILES = [
    "dly/USC00044997.dly",
    "by_station/USC00051660.csv.gz",
    "vintages/USC00106388/2026-07-13.csv.gz",
    "vintages/USC00485345/2026-07-13.csv.gz",
]
STATIONS = ["USC00044997", "USC00051660", "USC00106388", "USC00485345"]
PERIOD = {"from_": 1905, "to": 2024}
atmos = xclim.indicators.atmos

# Each variable's indicator, its inputs, and the options that select the ETCCDI's definition.
INDICATORS = {
    "tmean": (atmos.tg_mean, "tmean", {}),
    "heating_degree_days": (atmos.heating_degree_days, "tmean", {"thresh": "18 degC"}),
    "cooling_degree_days": (atmos.cooling_degree_days, "tmean", {"thresh": "18 degC"}),
    "growing_degree_days": (atmos.growing_degree_days, "tmean", {"thresh": "10 degC"}),
    "frost_days": (atmos.frost_days, "tmin", {}),
    "ice_days": (atmos.ice_days, "tmax", {}),
    "summer_days": (atmos.tx_days_above, "tmax", {"thresh": "25 degC"}),
    "tropical_nights": (atmos.tropical_nights, "tmin", {"thresh": "20 degC"}),
    "growing_season_length": (atmos.growing_season_length, "tmean", {"window": 6}),
    "txx": (atmos.tx_max, "tmax", {}),
    "txn": (atmos.tx_min, "tmax", {}),
    "tnx": (atmos.tn_max, "tmin", {}),
    "tnn": (atmos.tn_min, "tmin", {}),
    "dtr": (atmos.daily_temperature_range, "tmin tmax", {}),
    "rx1day": (atmos.max_1day_precipitation_amount, "prcp", {}),
    "rx5day": (atmos.max_n_day_precipitation_amount, "prcp", {"window": 5}),
    "sdii": (atmos.daily_pr_intensity, "prcp", {}),
    "r10mm": (atmos.wetdays, "prcp", {"thresh": "10 mm/d"}),
    "r20mm": (atmos.wetdays, "prcp", {"thresh": "20 mm/d"}),
    "prcptot": (atmos.wet_precip_accumulation, "prcp", {"thresh": "1 mm/d"}),
    "consecutive_dry_days": (atmos.maximum_consecutive_dry_days, "prcp", {}),
    "consecutive_wet_days": (atmos.maximum_consecutive_wet_days, "prcp", {}),
}
PERCENTILE_INDICATORS = {
    "tx10p": (atmos.tx10p, "tmax", 10),
    "tx90p": (atmos.tx90p, "tmax", 90),
    "tn10p": (atmos.tn10p, "tmin", 10),
    "tn90p": (atmos.tn90p, "tmin", 90),
    "wsdi": (atmos.warm_spell_duration_index, "tmax", 90),
    "csdi": (atmos.cold_spell_duration_index, "tmin", 10),
}
WET_DAY_QUANTILES = {"r95p": 0.95, "r99p": 0.99}


@pytest.fixture(autouse=True)
def xclim_options():
    with xclim.set_options(as_dataset=False):
        yield


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("real")
    for index, path in enumerate(get_real_data(f"ghcn/{name}") for name in FILES):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        # The other elements would triple the time of the import.
        lines = filter(re.compile(b"TMAX|TMIN|PRCP").search, content.splitlines(keepends=True))
        (directory / f"{index}.txt").write_bytes(b"".join(lines))
    repository = daybook.init(directory / "repository")
    repository.import_ghcn(sorted(directory.glob("*.txt")))
    return repository


@pytest.fixture(scope="module")
def days(archive):
    dataset = archive.series(["tmax", "tmin", "prcp"], station=STATIONS, **PERIOD).to_xarray()
    # Rounding makes a mean of exactly 5 °C compare as such.
    mean = ((dataset.tmax + dataset.tmin) / 2).round(2)
    return dataset.assign(tmean=mean.assign_attrs(dataset.tmax.attrs, cell_methods="time: mean"))


def compute_variable(archive, name, **options):
    return archive.series(name, **PERIOD, **options).to_xarray()[name]


def assert_equal(actual, expected, min_count=50):
    """Empty periods must match too."""
    expected = expected.transpose(*actual.dims)
    assert actual.count() >= min_count
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_every_variable_is_compared(archive):
    names = archive.variables().to_arrow()["name"].to_pylist()
    assert set(names) == {*INDICATORS, *PERCENTILE_INDICATORS, *WET_DAY_QUANTILES}


@pytest.mark.parametrize("name", INDICATORS)
def test_index_equals_xclim(archive, days, name):
    indicator, inputs, options = INDICATORS[name]
    # An annual mean is that of the monthly means, where xclim takes that of the days.
    is_mean = name in ("tmean", "dtr")
    by, frequency, years = (
        ("month", "MS", slice("2001", "2010")) if is_mean else ("year", "YS", slice(None))
    )
    arrays = (days[table].sel(time=years) for table in inputs.split())
    expected = indicator(*arrays, freq=frequency, **options)
    if name in ("tmean", "txx", "txn", "tnx", "tnn"):
        expected = xclim.core.units.convert_units_to(expected, "degC")
    assert_equal(compute_variable(archive, name, by=by, max_missing=0).sel(time=years), expected)


@pytest.mark.parametrize("name", PERCENTILE_INDICATORS)
def test_percentile_index_equals_xclim(archive, days, name):
    indicator, table, percent = PERCENTILE_INDICATORS[name]
    is_spell = name.endswith("sdi")
    # The time of xclim's bootstrap grows with the square of the base period.
    first, last = (1961, 1990) if is_spell else (1971, 1976)
    years = slice(None) if is_spell else slice("1970", "1979")
    values = days[table].sel(time=years).convert_calendar("noleap")
    thresholds = percentile_doy(values.sel(time=slice(str(first), str(last))), per=percent)
    thresholds = thresholds.sel(percentiles=percent)
    # Few years are complete, so both sides here accept missing days.
    with xclim.set_options(check_missing="skip"):
        expected = indicator(values, thresholds, freq="YS", bootstrap=not is_spell)
    options = {"base_period": (first, last), "max_missing": 30, "max_gap": 30}
    result = archive.series(name, **PERIOD, **options).to_xarray().sel(time=years)
    # xclim counts days, in a calendar without February 29.
    actual = result[name] if is_spell else result[name] * result[f"{name}_count"] / 100
    # Unlike xclim, it has no threshold for a calendar day whose sample is sparse.
    day_counts = values.resample(time="YS").count().assign_coords(time=actual.time)
    actual = actual.where(~actual.time.dt.is_leap_year & (result[f"{name}_count"] == day_counts))
    assert_equal(actual, expected.assign_coords(time=actual.time).where(actual.notnull()), 15)


@pytest.mark.parametrize("name", WET_DAY_QUANTILES)
def test_wet_day_percentile_index_equals_xclim(archive, days, name):
    base = days.prcp.sel(time=slice("1961", "1990"))
    threshold = base.where(base >= 1).quantile(
        WET_DAY_QUANTILES[name], "time", method="median_unbiased", keep_attrs=True
    )
    # xclim gives the share of the total of days above `thresh`.
    share = atmos.fraction_over_precip_thresh(days.prcp, threshold.round(6), thresh="0.99 mm/d")
    total = atmos.wet_precip_accumulation(days.prcp, thresh="1 mm/d")
    assert_equal(compute_variable(archive, name), share * total)


def test_xclim_reads_us_units_from_a_netcdf_file(archive):
    options = ["--station", STATIONS[0], "--units", "us", "--from", 1990, "--to", 2020]
    run_command("-C", archive.location, "series", "tmax,prcp", *options, "-o", "days.nc")
    with xr.open_dataset("days.nc") as dataset:
        hot_days = atmos.tx_days_above(dataset.tmax, thresh="89.5 degF")
        wettest = atmos.max_1day_precipitation_amount(dataset.prcp)
    selection = {"station": STATIONS[0], "from_": 1990, "to": 2020}
    assert_equal(archive.series("tmax", at_least="90F", **selection).to_xarray().tmax, hot_days, 5)
    expected = xclim.core.units.convert_units_to(wettest, "inch/d")
    assert_equal(archive.series("rx1day", units="us", **selection).to_xarray().rx1day, expected, 5)
