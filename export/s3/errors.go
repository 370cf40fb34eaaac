package s3

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

var errTimeout = errors.New("the server did not answer in time")

const kmsHint = "a bucket with SSE-KMS needs an enabled key, kms:Decrypt on it to read, and kms:GenerateDataKey to export"

// A serverError is an answer other than success.
type serverError struct {
	Code, Message, Region string

	status int
	moved  bool // it names another region, which the next try uses
}

func parseError(resp *http.Response, body []byte) *serverError {
	e := &serverError{status: resp.StatusCode}
	_ = xml.Unmarshal(body, e) // a proxy answers in HTML, and then the status must do
	e.Region = cmp.Or(resp.Header.Get("X-Amz-Bucket-Region"), e.Region)
	return e
}

func (e *serverError) Error() string {
	text := fmt.Sprintf("%d %.60s", e.status, cmp.Or(e.Code, http.StatusText(e.status)))
	if e.Message != "" {
		text += fmt.Sprintf(": %.300s", e.Message)
	}
	return "the server answered " + safetext.Line(text)
}

// Hint gives the next step.
func (e *serverError) Hint() string {
	message := strings.ToLower(strings.ReplaceAll(e.Message, " ", ""))
	switch {
	case e.Code == "NoSuchBucket":
		return "check the bucket's name and the endpoint; Spoor does not create buckets"
	case e.Code == "RequestTimeTooSkewed":
		return "set this machine's clock"
	case e.Code == "InvalidAccessKeyId" || e.Code == "SignatureDoesNotMatch" || e.Code == "ExpiredToken":
		return "check the AWS variables or the profile"
	case strings.HasPrefix(e.Code, "KMS.") || strings.Contains(message, "kms:"):
		return kmsHint
	case e.status == http.StatusForbidden:
		return "these credentials need s3:ListBucketVersions, s3:GetObject and s3:GetObjectVersion; to export, also s3:PutObject, and s3:PutObjectRetention for --retain; " + kmsHint
	case strings.Contains(message, "objectlock"):
		return "--retain needs a bucket that has object lock enabled"
	case e.status/100 == 3:
		return "check the endpoint and the region; redirects are not followed"
	}
	return ""
}

// A hinted error has a next step.
type hinted struct {
	error
	next string
}

// Hint gives the next step.
func (e hinted) Hint() string { return e.next }

// A credentialsError is not tried again: the SDK has done that.
type credentialsError struct{ hinted }

func explainCredentials(err error) error {
	cause := strings.TrimPrefix(err.Error(), "failed to refresh cached credentials, ")
	next := "check the AWS variables or the profile"
	switch known, isKnown := errors.AsType[hinted](err); {
	case isKnown:
		cause = known.Error()
		next = known.next
	case errors.Is(err, context.DeadlineExceeded):
		cause = "they did not come in time"
		next = "check that the service which hands them out can be reached, or raise --store-timeout"
	case strings.Contains(cause, "SSO"):
		next = "run 'aws sso login' for this profile; a job that must outlast the SSO session needs keys or a role"
	}
	return credentialsError{hinted{fmt.Errorf("getting AWS credentials: %.600s", safetext.Line(cause)), next}}
}

type certificateError struct{ error }

// Hint gives the next step.
func (certificateError) Hint() string {
	return "if the server has a private CA, give its certificate with --ca-file or $AWS_CA_BUNDLE"
}

func hasStatus(err error, status int) bool {
	e, ok := errors.AsType[*serverError](err)
	return ok && e.status == status
}

func hasCode(err error, code string) bool {
	e, ok := errors.AsType[*serverError](err)
	return ok && e.Code == code
}

// mayPass reports whether another try could succeed.
func mayPass(err error) bool {
	if e, ok := errors.AsType[*serverError](err); ok {
		return e.moved || e.Code == "RequestTimeout" || e.Code == "BadDigest" ||
			e.status == http.StatusRequestTimeout || e.status == http.StatusConflict || e.status == http.StatusTooManyRequests ||
			e.status >= 500 && e.status != http.StatusNotImplemented
	}
	return !errors.As(err, new(certificateError)) && !errors.As(err, new(credentialsError)) && !errors.Is(err, context.Canceled)
}
