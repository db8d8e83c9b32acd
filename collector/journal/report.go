package journal

// report is the goroutine that logs when trouble starts and ends. It is apart
// from the others because the log may be on the same disk.
func (j *Journal) report() {
	for troubled := false; ; {
		select {
		case <-j.done:
			return
		case <-j.wakeReporter:
		}
		err := j.Err()
		switch {
		case err != nil && !troubled:
			j.options.Log.Error().Err(err).Msg("cannot write the journal; events are still served, and writing resumes by itself")
		case err == nil && troubled:
			j.options.Log.Info().Msg("the journal is being written again")
		}
		troubled = err != nil
	}
}
