//! Builders for small GRIB messages and NetCDF files.

/// A GRIB 2 field on a grid of two points, both with the value `fill`.
#[derive(Clone)]
pub struct Grib2Field {
    pub centre: u16,
    pub tables_version: u8,
    /// Discipline, category and number.
    pub parameter: [u8; 3],
    /// The type and optional value of each fixed surface.
    pub surfaces: [(u8, Option<u32>); 2],
    pub hour: u8,
    /// Unit and count.
    pub forecast: (u8, u32),
    pub member: Option<u8>,
    /// The type of statistical processing, and its length in forecast time units.
    pub statistic: Option<(u8, u32)>,
    pub fill: u8,
    pub data_len: usize,
}

pub const T: [u8; 3] = [0, 0, 0];
pub const U: [u8; 3] = [0, 2, 2];
pub const V: [u8; 3] = [0, 2, 3];

pub const NO_BITMAP: &[u8] = &[255];

pub fn build_isobaric_field(parameter: [u8; 3], hectopascals: u32) -> Grib2Field {
    Grib2Field {
        centre: 7,
        tables_version: 4,
        parameter,
        surfaces: [(100, Some(hectopascals * 100)), (255, None)],
        hour: 6,
        forecast: (1, 12),
        member: None,
        statistic: None,
        fill: 1,
        data_len: 2,
    }
}

/// Encodes one message per level and parameter, ordered by level.
pub fn build_grib_file(parameters: &[[u8; 3]], levels: &[u32]) -> Vec<u8> {
    let fields = levels
        .iter()
        .flat_map(|&level| parameters.iter().map(move |&p| build_isobaric_field(p, level)));
    fields.flat_map(|field| field.encode()).collect()
}

impl Grib2Field {
    pub fn encode(&self) -> Vec<u8> {
        self.encode_with_products(&self.encode_product(NO_BITMAP))
    }

    /// Encodes sections 0 to 3, `products`, and the end marker.
    pub fn encode_with_products(&self, products: &[u8]) -> Vec<u8> {
        let date = [0, 0, self.tables_version, 1, 1, 7, 228, 2, 28, self.hour, 0, 0, 0, 1];
        let identification = encode_section(1, &[&self.centre.to_be_bytes(), &date]);
        let size = [0, 0, 0, 2, 0, 0, 0, 1];
        let grid = encode_section(3, &[&[0, 0, 0, 0, 2, 0, 0, 0, 0, 6], &[0; 15], &size, &[0; 34]]);
        let len = (20 + identification.len() + grid.len() + products.len()) as u64;
        let start = [b'G', b'R', b'I', b'B', 255, 255, self.parameter[0], 2];
        [&start[..], &len.to_be_bytes(), &identification, &grid, products, b"7777"].concat()
    }

    /// Encodes sections 4 to 7.
    pub fn encode_product(&self, bitmap: &[u8]) -> Vec<u8> {
        let template = match (self.member, self.statistic) {
            (None, None) => 0,
            (Some(_), None) => 1,
            (None, Some(_)) => 8,
            (Some(_), Some(_)) => 11,
        };
        let ([_, category, number], (unit, count)) = (self.parameter, self.forecast);
        let mut definition = vec![0, 0, 0, template, category, number, 2, 0, 96, 0, 0, 0, unit];
        definition.extend(count.to_be_bytes());
        for (type_code, value) in self.surfaces {
            definition.extend([type_code, if value.is_some() { 0 } else { 255 }]);
            definition.extend(value.unwrap_or(u32::MAX).to_be_bytes());
        }
        definition.extend(self.member.iter().flat_map(|&member| [3, member, 50]));
        if let Some((type_code, len)) = self.statistic {
            definition.extend([7, 228, 3, 1, 18, 0, 0, 1, 0, 0, 0, 0, type_code, 2, unit]);
            definition.extend(len.to_be_bytes().into_iter().chain([255, 0, 0, 0, 0]));
        }
        self.encode_product_with(&definition, bitmap)
    }

    /// Encodes sections 4 to 7. `definition` is section 4 after its number.
    pub fn encode_product_with(&self, definition: &[u8], bitmap: &[u8]) -> Vec<u8> {
        let packing = encode_section(5, &[&[0, 0, 0, 2], &[0; 10], &[8, 0]]);
        [
            encode_section(4, &[definition]),
            packing,
            encode_section(6, &[bitmap]),
            encode_section(7, &[&vec![self.fill; self.data_len]]),
        ]
        .concat()
    }
}

fn encode_section(number: u8, chunks: &[&[u8]]) -> Vec<u8> {
    let body = chunks.concat();
    [&(body.len() as u32 + 5).to_be_bytes()[..], &[number], &body].concat()
}

/// A GRIB 1 field on a grid of two points.
#[derive(Clone, Copy)]
pub struct Grib1Field {
    pub centre: u8,
    /// Table and number.
    pub parameter: [u8; 2],
    /// The level type, and the two bytes of its value.
    pub level: [u8; 3],
    /// Unit, P1, P2 and time range indicator.
    pub time: [u8; 4],
    /// If set, the message has ECMWF's local section.
    pub expver: Option<[u8; 4]>,
    pub data_len: usize,
}

pub const ERA_T: Grib1Field = Grib1Field {
    centre: 98,
    parameter: [128, 130],
    level: [100, 1, 244],
    time: [1, 0, 0, 0],
    expver: Some(*b"0001"),
    data_len: 3,
};

impl Grib1Field {
    pub fn encode(&self) -> Vec<u8> {
        let encode_u24 = |len: usize| (len as u32).to_be_bytes()[1..].to_vec();
        let mut product = vec![self.parameter[0], self.centre, 1, 255, 0x80, self.parameter[1]];
        product.extend(
            [&self.level[..], &[20, 12, 31, 18, 0], &self.time, &[0, 0, 0, 21, 0, 0, 0]].concat(),
        );
        if let Some(expver) = self.expver {
            product.extend([&[0; 12][..], &[1, 23, 2, 4, 1], &expver, &[5, 10, 0]].concat());
        }
        let grid = [&[0, 0, 32, 0, 255, 0, 0, 2, 0, 1][..], &[0; 22]].concat();
        let data = [&[8, 0, 0, 0, 0, 0, 0, 8][..], &vec![1; self.data_len]].concat();
        let len = 8 + 3 + product.len() + grid.len() + 3 + data.len() + 4;
        let (encoded_len, encoded_data_len) = match (len - 4).div_ceil(120) {
            units if len >= 0x80_0000 => (0x80_0000 | units, units * 120 - (len - 4)),
            _ => (len, data.len() + 3),
        };
        let start =
            [&b"GRIB"[..], &encode_u24(encoded_len), &[1], &encode_u24(product.len() + 3)].concat();
        [&start[..], &product, &grid, &encode_u24(encoded_data_len), &data, b"7777"].concat()
    }
}

/// Encodes a GRIB 1 field whose year and century are missing.
pub fn encode_climatology(month: u8, day: u8) -> Vec<u8> {
    let mut message = ERA_T.encode();
    message[20..23].copy_from_slice(&[255, month, day]);
    message[32] = 255;
    message
}

/// Encodes a CDF-1 file of integer variables along `dimension`, or of scalars if it is `None`.
pub fn build_netcdf_file(dimension: Option<&str>, variables: &[(&str, &[i32])]) -> Vec<u8> {
    let encode_words = |values: &[usize]| {
        values.iter().flat_map(|&w| (w as u32).to_be_bytes()).collect::<Vec<u8>>()
    };
    let encode_name = |name: &str| {
        [&encode_words(&[name.len()]), name.as_bytes(), &[0; 3][..name.len().wrapping_neg() % 4]]
            .concat()
    };
    let len = variables[0].1.len();
    let encode_header = |start: usize| {
        let mut header = b"CDF\x01\0\0\0\0".to_vec();
        header.extend(match dimension {
            Some(dimension) => {
                [encode_words(&[10, 1]), encode_name(dimension), encode_words(&[len])].concat()
            }
            None => encode_words(&[0, 0]),
        });
        header.extend(encode_words(&[0, 0, 11, variables.len()]));
        for (i, (variable, _)) in variables.iter().enumerate() {
            header.extend(encode_name(variable));
            header.extend(encode_words(if dimension.is_some() { &[1, 0] } else { &[0] }));
            header.extend(encode_words(&[0, 0, 4, 4 * len, start + 4 * len * i]));
        }
        header
    };
    let values =
        variables.iter().flat_map(|(_, values)| values.iter().flat_map(|v| v.to_be_bytes()));
    encode_header(encode_header(0).len()).into_iter().chain(values).collect()
}
