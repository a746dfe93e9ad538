import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from pipelines.data.features import Features


@given(st.lists(st.integers(0, 5), max_size=8))
def test_a_view_of_a_table_in_chunks_has_the_rows_that_were_asked_for(rows):
    whole = Features.of(list("abcdef"), chrom=list("21X1X2"), pos=[6, 5, 4, 3, 2, 1]).table
    view = Features(pa.concat_tables([whole[:2], whole[2:2], whole[2:3], whole[3:]])).take(np.array(rows, np.int64))
    assert view.table.to_pylist() == [whole.to_pylist()[row] for row in rows]
    assert [view.chromosome_names[at] for at in view.chromosomes] == view.texts("chrom")
