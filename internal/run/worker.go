package run

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/lakeload/lakeload/internal/control"
	"github.com/lakeload/lakeload/internal/fault"
	"github.com/lakeload/lakeload/internal/load"
	"github.com/lakeload/lakeload/internal/sink"
)

// worker is one attempt at a claim.
type worker struct {
	*Runner
	claim *control.Claim
	rows  atomic.Int64

	// discard, once set, removes what the load with loadID has staged.
	loadID  string
	discard func(context.Context) error
}

// attempt takes the claim as far as it can go. It returns an intent only once that
// is published; with neither an intent nor an error, the claim has been handed on.
func (w *worker) attempt(ctx context.Context) (intent *load.Intent, err error) {
	defer func() {
		if p := recover(); p != nil {
			w.log.Error("panic", "run", w.claim.Run, "table", w.claim.Spec.Name(), "stack", string(debug.Stack()))
			intent, err = nil, fmt.Errorf("lakeload has a bug; please report it: %v", p)
		}
	}()
	c := w.claim
	switch spare := control.MaxAttempts - c.Attempt; {
	case c.Damage != nil:
		return nil, c.Damage
	case c.Spec.Problem != "":
		return nil, problem(c.Spec.Problem)
	case spare < -1, spare < 0 && c.Intent == nil: // an intent gets one more, as its data may be in
		return nil, fmt.Errorf("its worker stopped without a word, on the last of %d attempts; look in the host's log for a crash or a lack of memory", control.MaxAttempts)
	case c.Unfinished != nil:
		return nil, w.settle(ctx)
	case c.Intent != nil:
		return c.Intent, w.published(ctx, w.resume(ctx, c.Intent))
	}

	loader, err := w.loader(c.Spec)
	if err != nil {
		return nil, err
	}
	plan, pieces := c.Plan, c.Pieces
	if plan == nil {
		start, err := w.Store.Start(ctx, c)
		if err != nil {
			return nil, err
		}
		if plan, err = loader.Plan(ctx, start); err != nil {
			return nil, err
		}
		if plan.Load.Pieces > 1 {
			return nil, w.Store.Split(ctx, c, plan, loader.Parallel())
		}
	}
	w.stages(loader, &plan.Load)
	if len(pieces) == 0 {
		piece, err := loader.Copy(ctx, plan, max(c.Piece, 0), &w.rows)
		if err != nil {
			return nil, err
		}
		if plan.Load.Pieces > 1 {
			return nil, w.Store.Staged(ctx, c, piece)
		}
		pieces = []load.Piece{piece}
	}

	if intent, err = loader.Seal(ctx, plan, pieces); err != nil {
		return nil, w.abandonIfGone(ctx, err)
	}
	if err := w.Store.Intend(ctx, c, intent); err != nil {
		return nil, err
	}
	return intent, w.published(ctx, w.publish(ctx, loader, intent))
}

func (w *worker) stages(loader *load.Loader, l *sink.Load) {
	w.loadID, w.discard = l.ID, func(ctx context.Context) error { return loader.Sink.Discard(ctx, l) }
}

// resume publishes an intent that another attempt recorded.
func (w *worker) resume(ctx context.Context, intent *load.Intent) error {
	// An earlier run's intent keeps its own folder and format, but the setting that
	// reaches them may have been renamed since.
	spec := intent.Spec
	spec.Source, spec.Target.LinkedService = w.claim.Spec.Source, w.claim.Spec.Target.LinkedService
	spec.Options.SourceFormat = w.claim.Spec.Options.SourceFormat
	loader, err := w.loader(spec)
	if err != nil {
		return err
	}
	return w.publish(ctx, loader, intent)
}

func (w *worker) publish(ctx context.Context, loader *load.Loader, intent *load.Intent) error {
	w.stages(loader, &intent.Load)
	began := time.Now()
	err := loader.Publish(ctx, intent)
	intent.Result.Writing += time.Since(began)
	return err
}

// published acts on the outcome of publishing the claim's own intent.
func (w *worker) published(ctx context.Context, err error) error {
	if err != nil && !gone(err) {
		return fmt.Errorf("publishing did not finish, and the table's next load will complete it: %w", err)
	}
	return w.abandonIfGone(ctx, err)
}

// settle finishes the intent that an earlier copy left open, before this one starts.
func (w *worker) settle(ctx context.Context) error {
	err := w.resume(ctx, w.claim.Unfinished)
	if !gone(err) {
		w.discard = nil
		if err != nil {
			return fmt.Errorf("an earlier load of this target must be finished first, and cannot be: %w", err)
		}
	}
	w.log.Info("settled an earlier load", "run", w.claim.Run, "table", w.claim.Spec.Name(), "published", err == nil)
	if settleErr := w.Store.Settle(ctx, w.claim, err == nil); settleErr != nil {
		return settleErr
	}
	w.tidy(ctx)
	return nil
}

// gone reports whether err says that a load is not in its target and never will be.
func gone(err error) bool {
	_, refused := errors.AsType[sink.Refusal](err)
	return refused || errors.Is(err, sink.ErrLost)
}

func (w *worker) abandonIfGone(ctx context.Context, err error) error {
	if !gone(err) {
		return err
	}
	if err := w.Store.Abandon(ctx, w.claim); err != nil {
		return err
	}
	if errors.Is(err, sink.ErrLost) {
		return fault.Transient(err)
	}
	return err
}
