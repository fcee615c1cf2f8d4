package lookupd.trino;

import static io.trino.spi.type.VarcharType.VARCHAR;

import io.airlift.slice.Slice;
import io.airlift.slice.Slices;
import io.trino.spi.block.Block;
import io.trino.spi.block.BlockBuilder;
import io.trino.spi.connector.ConnectorSession;
import io.trino.spi.type.Type;
import java.util.Objects;
import lookupd.Cells;
import lookupd.Query;

/**
 * One call of a function in a query's text. Trino makes an instance for each thread or page.
 *
 * <p>Trino calls a function row by row. Where the key is a column, it passes the whole block, so
 * the rows that follow are looked up at once, which overlaps their cache misses.
 */
public abstract class CallSite {
    private static final int MOST_AHEAD = 1024;

    private final Argument key;
    private final Argument point;

    private String queryId;
    private Slice table;
    private Slice column;
    private Query query;

    /** The answers for the rows of these blocks from `first` on, and how many have been used. */
    private Cells ahead;
    private Block keyBlock;
    private Block pointBlock;
    private int first;
    private int used;

    CallSite(Type keyType) {
        key = Argument.key(keyType);
        point = null;
    }

    CallSite(Type keyType, Type pointType) {
        key = Argument.key(keyType);
        point = Argument.point(pointType);
    }

    /** Comes before each lookup, since the names may differ from row to row. */
    final CallSite from(ConnectorSession session, Slice tableName, Slice columnName) {
        if (!session.getQueryId().equals(queryId) || !tableName.equals(table)
                || !Objects.equals(columnName, column)) {
            key.checkType();
            if (point != null) {
                point.checkType();
            }
            query = Versions.pin(session, tableName.toStringUtf8())
                    .withColumn(columnName == null ? null : columnName.toStringUtf8());
            queryId = session.getQueryId();
            table = tableName;
            column = columnName;
            ahead = null;
        }
        return this;
    }

    final Slice get(ConnectorSession session, Object keyValue, Object pointValue, Slice fallback) {
        key.set(session, keyValue);
        if (point != null) {
            point.set(session, pointValue);
        }
        return value(ask(), 0, fallback);
    }

    final Slice getRow(ConnectorSession session, Block keys, int position, Slice fallback) {
        return getAhead(session, keys, null, position, fallback);
    }

    final Slice getRow(ConnectorSession session, Block keys, int position, Block points,
            int pointPosition, Slice fallback) {
        if (position == pointPosition && keys.getPositionCount() == points.getPositionCount()) {
            return getAhead(session, keys, points, position, fallback);
        }
        // In a join's condition, the two may come from different pages.
        key.set(session, keys, position, 1);
        point.set(session, points, pointPosition, 1);
        return value(ask(), 0, fallback);
    }

    private Slice getAhead(ConnectorSession session, Block keys, Block points, int position,
            Slice fallback) {
        if (ahead == null || keys != keyBlock || points != pointBlock || position < first
                || position - first >= ahead.count()) {
            readAhead(session, keys, points, position);
        }
        used++;
        return value(ahead, position - first, fallback);
    }

    /** Goes further only while most rows are wanted, which they are not behind a sharp filter. */
    private void readAhead(ConnectorSession session, Block keys, Block points, int position) {
        boolean wasWanted = ahead != null && keys == keyBlock && position >= first
                && 2 * used >= position - first;
        int count = wasWanted ? Math.min(4 * ahead.count(), MOST_AHEAD) : 1;
        count = Math.min(count, keys.getPositionCount() - position);
        key.set(session, keys, position, count);
        if (point != null) {
            point.set(session, points, position, count);
        }
        ahead = ask();
        keyBlock = keys;
        pointBlock = points;
        first = position;
        used = 0;
    }

    final Block getAll(ConnectorSession session, Block keys, Object pointValue, Slice fallback) {
        key.set(session, keys, 0, keys.getPositionCount());
        if (point != null) {
            point.keys.clear();
            for (int i = 0; i < keys.getPositionCount(); i++) {
                point.add(session, pointValue);
            }
        }
        return array(ask(), fallback);
    }

    final Block keysOf(ConnectorSession session, Object value) {
        String text = key.text(session, value);
        return array(Daemon.ask(client -> client.keysOf(query, text)), null);
    }

    private Cells ask() {
        return Daemon.ask(client -> point == null ? client.lookup(query, key.keys)
                : client.lookupAt(query, key.keys, point.keys));
    }

    private static Slice value(Cells cells, int index, Slice fallback) {
        Cells.Type type = cells.type(index);
        if (type == Cells.Type.MISSING) {
            return fallback;
        }
        return type == Cells.Type.NULL ? null
                : Slices.wrappedBuffer(cells.bytes(), cells.offset(index), cells.length(index));
    }

    private static Block array(Cells cells, Slice fallback) {
        BlockBuilder array = VARCHAR.createBlockBuilder(null, cells.count());
        for (int i = 0; i < cells.count(); i++) {
            Slice value = value(cells, i, fallback);
            if (value == null) {
                array.appendNull();
            } else {
                VARCHAR.writeSlice(array, value);
            }
        }
        return array.build();
    }
}
