// Package control keeps the record of runs in the control database, which is the
// truth about what has been loaded and who may load what.
//
// A copy is one table in one run:
//
//	Queued ──Claim──> InProgress ──Succeed, Fail──> Succeeded, Failed
//	   │                  │ ↺ Postpone, Split, or a lease that runs out; then Claim
//	   └───────Stop───────┴──> Cancelled, Failed
//
// A copy that is InProgress holds its target, whether or not a worker has it.
// Only the holder of its lease can change it, but for Stop, which spares a copy
// that has an intent.
//
// Every method may be repeated after an error, and retries passing faults itself.
package control

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lakeload/lakeload/internal/fault"
)

// Status is where a run or a copy stands. The names are Data Factory's.
type Status string

// The statuses.
const (
	Queued     Status = "Queued"
	InProgress Status = "InProgress"
	Succeeded  Status = "Succeeded"
	Failed     Status = "Failed"
	Cancelled  Status = "Cancelled"
)

// Ended reports whether the status is final.
func (s Status) Ended() bool { return s == Succeeded || s == Failed || s == Cancelled }

var (
	// ErrLeaseLost means that a claim was cancelled or passed to another worker.
	ErrLeaseLost = errors.New("the copy was cancelled, or another worker took it over")
	// ErrNoRun means that there is no such run.
	ErrNoRun = errors.New("there is no such run")
)

// Options holds the settings that the control database works by.
type Options struct {
	// The user's own objects, as typed. WatermarkProcedure may be empty.
	ConfigTable, AuditProcedure, WatermarkProcedure string

	Lease          time.Duration
	MaxCopies      int
	MaxConnections int // to each source
}

// Store is a control database. It is safe for concurrent use.
type Store struct {
	db      *sql.DB
	dialect *Dialect
	options Options

	config, audit, watermark object

	// turn lets one of this process's transactions at a time wait for the lock row.
	turn chan struct{}
}

// New returns the store in db, without touching it.
func New(db *sql.DB, dialect *Dialect, options Options) (*Store, error) {
	s := &Store{db: db, dialect: dialect, options: options, turn: make(chan struct{}, 1)}
	err := errors.Join(
		s.config.parse(options.ConfigTable), s.audit.parse(options.AuditProcedure), s.watermark.parse(options.WatermarkProcedure))
	return s, err
}

// session runs statements that are written once for both dialects.
type session struct {
	ctx     context.Context
	db      querier
	dialect *Dialect
}

type querier interface {
	ExecContext(context.Context, string, ...any) (sql.Result, error)
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

func (s session) exec(statement string, args ...any) error {
	_, err := s.db.ExecContext(s.ctx, s.dialect.spell(statement), args...)
	return err
}

// each calls scan for each row of a query.
func (s session) each(scan func(*sql.Rows) error, query string, args ...any) error {
	return s.eachVerbatim(scan, s.dialect.spell(query), args...)
}

func (s session) eachVerbatim(scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := s.db.QueryContext(s.ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return errors.Join(rows.Err(), rows.Close())
}

// into scans a row into dest.
func into(dest ...any) func(*sql.Rows) error {
	return func(rows *sql.Rows) error { return rows.Scan(dest...) }
}

// changes runs an UPDATE and reports whether it found a row. It asks, since a
// server set to NOCOUNT does not say.
func (s session) changes(update string, args ...any) (bool, error) {
	var n int64
	err := s.each(into(&n), update+"; SELECT @@ROWCOUNT", args...)
	return n > 0, err
}

// statementTimeout keeps a blocked statement from holding the lock row for long.
const statementTimeout = time.Minute

// read runs statements that need no transaction.
func (s *Store) read(ctx context.Context, do func(session) error) error {
	return fault.Retry(ctx, func() error {
		limited, cancel := context.WithTimeout(ctx, statementTimeout)
		defer cancel()
		err := do(session{limited, s.db, s.dialect})
		if err != nil && limited.Err() != nil && ctx.Err() == nil {
			return fault.Transient(fmt.Errorf("the control database did not answer in %s: %w", statementTimeout, err))
		}
		return s.dialect.classify(err)
	})
}

// txn is a transaction that holds the lock row.
type txn struct {
	session
	store *Store
	now   int64      // by the database's clock, in milliseconds since 1970
	runs  []*openRun // oldest first

	// broken holds the errors that the user's own objects gave in an earlier try.
	broken map[userPart]error
}

// transact runs do in a transaction that first updates the lock row. Without that,
// two claimants under read-committed snapshot would both see a free slot.
//
// If one of the user's objects fails, do runs again, and leaves it out.
func (s *Store) transact(ctx context.Context, do func(*txn) error) error {
	broken := map[userPart]error{}
	for {
		err := s.read(ctx, func(q session) error { return s.try(q, broken, do) })
		user, ok := errors.AsType[userError](err)
		if !ok || ctx.Err() != nil {
			return err
		}
		broken[user.part] = err
	}
}

func (s *Store) try(q session, broken map[userPart]error, do func(*txn) error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-q.ctx.Done():
		return q.ctx.Err()
	}
	tx, err := s.db.BeginTx(q.ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it fails only after a commit or with the connection

	q.db = tx
	t := &txn{session: q, store: s, broken: broken}
	if err := t.lock(); err != nil {
		return err
	}
	if err := do(t); err != nil {
		return err
	}
	return tx.Commit()
}

// lock takes the lock row, and reads the clock and the open runs.
func (t *txn) lock() error {
	err := t.each(func(rows *sql.Rows) error {
		r := new(openRun)
		t.runs = append(t.runs, r)
		return rows.Scan(append(r.fields(), &t.now)...)
	}, `UPDATE lakeload.control SET turns = turns + 1;
		SELECT `+openRunColumns+`, {now} FROM lakeload.runs WHERE owner > 0`)
	// Asked for this order, SQLite would read every run there has been, and not the index.
	slices.SortFunc(t.runs, func(a, b *openRun) int { return cmp.Compare(a.id, b.id) })
	if err != nil || len(t.runs) > 0 {
		return err
	}
	if err := t.each(into(&t.now), "SELECT {now} FROM lakeload.control"); err != nil || t.now > 0 {
		return err
	}
	return errors.New("the lock row of lakeload.control is missing; run `lakeload init`")
}

func (t *txn) leaseEnd() int64 { return t.now + t.store.options.Lease.Milliseconds() }

func moment(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}
