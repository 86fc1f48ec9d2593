MODELS = tests/models/biased_lock.pml tests/models/lot.pml tests/models/park.pml \
	tests/models/task_end.pml
EXTRA_DIST += $(MODELS) tests/models/biased_lock_calls.pml tests/models/memory.pml \
	tests/models/check

PHONY_TARGETS += check-models
check-models:
	@cd $(top_srcdir) && CC='$(CC)' tests/models/check $(MODELS)
