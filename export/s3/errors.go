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
	case e.status == http.StatusForbidden:
		return "these credentials need s3:ListBucketVersions, s3:GetObject and s3:GetObjectVersion; to export, also s3:PutObject, and s3:PutObjectRetention for --retain"
	case strings.Contains(message, "objectlock"):
		return "--retain needs a bucket that has object lock enabled"
	case e.status/100 == 3:
		return "check the endpoint and the region; redirects are not followed"
	}
	return ""
}

type credentialsError struct{ error }

func (e credentialsError) Error() string { return "getting AWS credentials: " + e.error.Error() }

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
